"""`torchdog accuracy`, on made-up results of PyTorch's dynamo benchmarks."""

import json
import os
from urllib.parse import quote

import pytest

SUITE = "inductor_birds_inference"
EXPECTED = f"{SUITE}.csv"
HEADER = "dev,name,batch_size,accuracy,calls_captured,graph_breaks,unique_graph_breaks"


def expected_text(*rows):
    return "\n\n\n\n".join(["name,accuracy,graph_breaks", *rows]) + "\n"


def results_text(*rows):
    cells = (row.split(",") for row in rows)
    lines = [f"cuda,{name},4,{status},70,{breaks},1" for name, status, breaks in cells]
    return "\n".join([HEADER, *lines]) + "\n"


class Benchmarks:
    def __init__(self, project):
        self.project = project
        self.expected = project.path / EXPECTED
        self.results = project.path / "results.csv"
        self._checks = 0

    def expect(self, *rows):
        self.expected.write_text(expected_text(*rows))

    def ran(self, *rows):
        self.results.write_text(results_text(*rows))

    def check(self, *args, **options):
        self._checks += 1
        folder = self.project.path / f"out{self._checks}"
        words = ["accuracy", "results.csv", "--expected", EXPECTED, "--out", folder, *args]
        return self.project.torchdog(*words, folder=folder, **options)

    def report(self, *args, **options):
        """The JSON, with the models by name."""
        path = self.project.path / "report.json"
        with path.open("w") as stdout:
            status = self.check("--json", *args, stdout=stdout, **options).status
        report = json.loads(path.read_text())
        assert report["status"] == status
        return report | {"models": {model["name"]: model for model in report["models"]}}

    def night(self, day, status, *args, arch="gfx942", **options):
        """Check one nightly's result of the model `owl`."""
        self.ran(f"owl,{status},0")
        labels = [f"--label=arch={arch}", f"--label=torch=2.10.0+rocm7.14.0a202606{day:02}"]
        return self.report(*labels, f"--run=night-{day}", *args, **options)


@pytest.fixture
def bench(project):
    bench = Benchmarks(project)
    bench.expect("owl,pass,0")
    return bench


@pytest.fixture(params=["local", "server"])
def night(request, bench):
    """Checks a night. With a server, each is on a machine that remembers nothing."""
    if request.param == "local":
        return bench.night
    address = request.getfixturevalue("server").grpc

    def check(*args, **options):
        cache = request.getfixturevalue("tmp_path_factory").mktemp("cache")
        env = {"XDG_CACHE_HOME": str(cache), "TORCHDOG_SERVER": address}
        return bench.night(*args, env=env, **options)

    return check


def history(server, model="owl"):
    test = quote(f"accuracy/{SUITE}::{model}")
    return server.get(f"/api/v1/history?test={test}")["results"]


def test_every_finding_is_in_the_table_and_the_run_folder(bench):
    bench.expect(
        *("crow,pass,2", "dove,pass,2", "gull,pass,2", "kite,OOM,0", "lab/owl-1.5,pass,0"),
        *("rook,pass,0", "swan,pass,0", "tern,timeout,0"),
    )
    bench.ran(
        *("tern,timeout,0", "crow,fail_to_run,0", "dove,pass,3", "gull,pass,1", "kite,pass,0"),
        *("lab/owl-1.5,pass,0", "swan,pass,0", "swan,OOM,0", "wren,pass,0"),
    )
    result = bench.check()
    assert result.status == 1
    assert [" ".join(line.split()) for line in result.output.splitlines()[1:8]] == [
        "crow fail fail_to_run pass 0, expected 2 -",
        "dove more graph breaks pass pass 3, expected 2 -",
        "swan duplicate - pass - at results.csv:8, results.csv:9",
        "rook missing - pass - -",
        "wren new pass - 0 -",
        "kite improved pass OOM 0 -",
        "gull fewer graph breaks pass pass 1, expected 2 -",
    ]
    assert {test.partition("::")[2]: outcome for test, outcome in result.outcomes.items()} == {
        "crow": "failed",
        "dove": "failed",
        "gull": "passed",
        "kite": "xpassed",
        "lab/owl-1.5": "passed",
        "rook": "not_run",
        "swan": "error",
        "tern": "xfailed",
        "wren": "passed",
    }
    assert len(list(result.junit.iter("testcase"))) == 9
    assert bench.project.torchdog("report", result.folder).status == 1
    assert "was read from files" in bench.project.torchdog("repro", result.folder).output


def test_better_results_are_green_unless_strict(bench):
    bench.expect("owl,OOM,0")
    bench.ran("owl,pass,0")
    assert bench.check().status == 0
    assert bench.check("--strict").status == 1


def test_a_model_that_vanished_makes_the_run_incomplete(bench):
    bench.expect("owl,pass,0", "wren,pass,0")
    bench.ran("owl,pass,0")
    report = bench.report()
    assert (report["status"], report["counts"]) == (3, {"missing": 1, "as_expected": 1})
    assert bench.check("--partial").outcomes == {f"accuracy/{SUITE}::owl": "passed"}
    bench.project.write("shard2.csv", results_text("wren,pass,0"))
    assert bench.check("shard2.csv").status == 0


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (results_text(), "there are no results"),
        (results_text("owl,pass,0") + "cuda,wren,4,pa", "results.csv breaks off in line 3"),
    ],
)
def test_a_shard_that_is_empty_or_cut_short_is_not_green(bench, text, reason):
    bench.results.write_text(text)
    report = bench.report("--partial")
    assert (report["status"], report["reason"]) == (3, reason)


def test_an_update_changes_only_what_differs(bench):
    rows = ["tern,pass,1", "crow,pass,2", "rook,OOM,0"]
    bench.expect(*rows)
    bench.ran(*reversed(rows))
    assert bench.check("--update", "same.csv").status == 0
    assert (bench.project.path / "same.csv").read_bytes() == bench.expected.read_bytes()

    link = bench.project.path / "link.csv"
    link.symlink_to(bench.expected)
    bench.ran("tern,pass,1", "crow,pass,5", "owl,pass,0")
    assert bench.report("--update", link)["updated"] == 2
    assert bench.expected.read_text() == expected_text(
        "tern,pass,1", "crow,pass,5", "owl,pass,0", "rook,OOM,0"
    )
    assert bench.check("--partial", "--strict").status == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spreadsheets_file_reads_the_same(bench, encoding):
    bench.ran("owl,pass,3")
    plain = bench.report()["models"]
    text = 'Results\r\n;;\r\nName;Accuracy;Graph Breaks\r\n"owl";PASS;3,0\r\n'
    bench.results.write_bytes(text.encode(encoding))
    saved = bench.report()["models"]
    assert (
        saved["owl"]["actual"] == plain["owl"]["actual"] == {"accuracy": "pass", "graph_breaks": 3}
    )


def test_graph_breaks_that_cannot_be_compared_are_pointed_out(bench):
    bench.results.write_text("name,accuracy\nowl,pass\n")
    assert "graph breaks were not compared for 1 model" in bench.check().output
    assert bench.check("--strict").status == 3


def test_an_update_does_not_replace_another_file_unasked(bench):
    other = bench.project.write("other.csv", "kept")
    bench.ran("owl,pass,0")
    assert (bench.check("--update", other).status, other.read_text()) == (2, "kept")
    assert bench.check("--update", other, "--overwrite").status == 0


def test_rocms_expected_file_is_another_suite(bench):
    bench.ran("owl,pass,0")
    path = bench.project.write("rocm/models.csv", expected_text("owl,pass,0"))
    assert bench.report("--expected", path)["suite"] == "rocm/models"


@pytest.mark.parametrize(
    ("row", "args", "message"),
    [
        ("owl,pass,many", ["--update", EXPECTED], "results.csv: line 2: graph_breaks is 'many'"),
        ("owl,OOM,0", ["--update", "results.csv"], "would overwrite the results"),
        ("owl,OOM,0", ["--update", "nowhere/a.csv"], "a folder that exists"),
        ("owl,OOM,0", ["absent.csv"], "cannot read absent.csv"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(bench, row, args, message):
    bench.ran(row)
    result = bench.check(*args)
    assert result.status == 2
    assert message in result.output
    assert not result.folder.exists()
    assert bench.results.read_text() == results_text(row)
    assert bench.expected.read_text() == expected_text("owl,pass,0")


def test_a_flaky_model_is_excused_until_it_fails_steadily(bench, night):
    nights = ["pass", "fail_accuracy", "pass"]
    assert [night(day, does)["status"] for day, does in enumerate(nights, 1)] == [0, 1, 0]

    report = night(4, "fail_accuracy", "--update", EXPECTED)
    assert (report["status"], report["counts"]) == (0, {"flaky": 1})
    recent = {"runs": 4, "like_today": 2, "in_a_row": 1, "flips": 3}
    assert report["models"]["owl"]["recent"] == recent
    assert bench.expected.read_text() == expected_text("owl,pass,0")

    assert night(4, "fail_accuracy", arch="gfx950")["status"] == 1
    assert [night(day, "fail_accuracy")["status"] for day in (5, 6)] == [0, 1]
    # Later nights do not change what an earlier one was.
    assert night(4, "fail_accuracy")["models"]["owl"]["recent"] == recent


def test_without_a_key_the_files_time_tells_nights_apart(bench):
    statuses = []
    for day, does in enumerate(["pass", "OOM", "pass", "OOM"]):
        bench.ran(f"owl,{does},0")
        os.utime(bench.results, (1_780_000_000 + day * 86_400,) * 2)
        statuses += [bench.check().status, bench.check().status]
    assert statuses == [0, 0, 1, 1, 0, 0, 0, 0]
    assert "2 of the last 4 runs, with 3 flips" in bench.check().output


def test_a_server_stores_each_night_once(bench, server):
    for day, does in [(1, "pass"), (1, "pass"), (2, "pass"), (3, "OOM"), (3, "OOM")]:
        bench.night(day, does, "--server", server.grpc)
    assert [result["outcome"] for result in history(server)] == ["passed", "passed", "failed"]
    assert len(server.get("/api/v1/runs/night-3/sessions")["sessions"]) == 1
    assert server.get("/api/v1/runs/night-3")["status"] == 1
    (problem,) = server.get("/api/v1/problems")["problems"]
    assert problem["signature"] == "v1 failure: fail: accuracy=OOM, expected=pass"
    assert problem["last_good_rocm"] == "7.14.0a20260602"
    assert problem["first_bad_rocm"] == "7.14.0a20260603"


def test_a_run_that_the_server_refuses_is_judged_and_kept(bench, server):
    token = server.token("run")
    for day, does in enumerate(["pass", "OOM", "pass"], 1):
        bench.night(day, does)
    report = bench.night(4, "OOM", "--server", server.grpc)
    assert (report["status"], report["counts"]) == (0, {"flaky": 1})
    assert "needs a token" in report["warnings"][0]
    assert os.path.exists(f"{report['folder']}/unsent")

    upload = ["upload", "--server", server.grpc, report["folder"]]
    assert bench.project.torchdog(*upload, env={"TORCHDOG_TOKEN": token}).status == 0
    assert server.get("/api/v1/runs/night-4", token)["counts"] == {"flaky": 1}
