"""The files that a run leaves, and that it destroys none."""

import shutil
import xml.etree.ElementTree as ElementTree

from harness import TORCHDOG, evaluate

SUITE = """
    import os, pytest

    @pytest.fixture
    def broken(): raise RuntimeError("no <device>")

    def test_pass(record_property): record_property("size", 3)
    def test_fail(): assert 1 == 2
    def test_error(broken): pass
    def test_skip(): pytest.skip("no GPU")
    @pytest.mark.xfail(reason="known")
    def test_xfail(): assert False
    class TestOuter:
        class TestInner:
            @pytest.mark.parametrize("x", ["a.b::c/d"])
            def test_deep(self, x): pass
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def cases(root):
    return {
        (case.get("classname"), case.get("name")): [
            (child.tag, child.get("message") if child.tag == "skipped" else None)
            for child in case
            if child.tag != "system-out"
        ]
        for case in root.iter("testcase")
    }


def test_a_page_that_cannot_be_written_costs_nothing_else(project):
    project.write("test_a.py", "import os\ndef test_a(): os.mkdir('.out1/report.html')")
    result = project.run()
    assert (result.status, result.outcomes) == (0, {"test_a.py::test_a": "passed"})
    assert "there is no report.html" in result.output


def test_junit_reads_like_pytests_own(project):
    project.write("sub/test_a.py", SUITE)
    project.spawn(project.python, "-m", "pytest", "--junitxml=plain.xml").wait()
    plain = ElementTree.parse(project.path / "plain.xml").getroot()
    result = project.run("--", "--junitxml=reports/copy.xml")
    assert cases(result.junit) == cases(plain)
    for count in "tests", "failures", "errors", "skipped":
        assert result.junit[0].get(count) == plain[0].get(count)
    copy = project.path / "reports/copy.xml"
    assert copy.read_bytes() == (result.folder / "junit.xml").read_bytes()


def test_the_contract_and_its_rebuilding(project):
    project.write("test_a.py", "import os\ndef test_a(): pass\ndef test_dead(): os.abort()")
    result = project.run("--label", "arch=gfx1151", "--label", "config=slow")
    results = result.json
    assert (results["format"], results["counts"]) == (1, {"passed": 1, "crashed": 1})
    python = evaluate(project.python, "'%d.%d' % sys.version_info[:2]")
    labels = {"arch": "gfx1151", "config": "slow", "os": "linux", "python": python}
    assert labels.items() <= results["labels"].items()
    assert all(test["duration_s"] >= 0 for test in results["tests"])
    assert result.incident["snapshot"] == "incidents/1/snapshot.json"
    assert result.incident["signature"]
    assert all(frame["function"] for frame in result.blamed_thread()["frames"])
    assert "test_dead" in result.junit.findtext(".//*[@name='test_dead']/failure")

    before = contents(result.folder)
    shutil.rmtree(result.folder / "incidents")
    for name in "results.json", "junit.xml":
        (result.folder / name).unlink()
    assert project.torchdog("report", result.folder).status == 1
    assert contents(result.folder) == before


def test_an_earlier_run_is_never_overwritten_unasked(project):
    project.write("test_a.py", "import os, kit\ndef test_a(): kit.first_time('a') and os.abort()")
    first = project.run()
    (first.folder / "mine.txt").write_text("keep")
    before = contents(first.folder)

    refused = project.run("--out", first.folder)
    assert refused.status == 2
    assert "--overwrite" in refused.output
    assert contents(first.folder) == before

    assert project.run("--out", first.folder, "--overwrite").status == 0
    assert first.json["counts"] == {"passed": 1}
    assert not (first.folder / "incidents/1").exists()
    assert (first.folder / "mine.txt").exists()


def test_each_run_gets_a_folder_of_its_own_by_default(project):
    project.write("test_a.py", "def test_a(): pass")
    runs = [project.spawn(TORCHDOG, "run", "--python", project.python) for _ in range(2)]
    assert [run.wait().status for run in runs] == [0, 0]
    assert len(list(project.path.glob("torchdog-runs/*/results.json"))) == 2


def test_a_damaged_or_unwritable_history_costs_nothing(project):
    project.write("test_a.py", "def test_a(): pass")
    project.run()
    (history,) = project.path.glob(".cache/torchdog/history/*")
    history.write_bytes(b"\xff" * 100)
    assert project.run().status == 0
    result = project.run(env={"XDG_CACHE_HOME": str(project.path / "test_a.py")})
    assert result.status == 0
    assert "durations will not be remembered" in result.output
