"""`torchdog import` on files as people save them, and with a server."""

import gzip
import os
import re
import subprocess
import zipfile

import pytest
from harness import TORCHDOG

HUNG = """\
2026-03-04T05:00:00.1000000Z Successfully installed torch-2.11.0+rocm7.14.0a20260301
2026-03-04T05:00:01.1000000Z src\\test\\test_a.py::TestA::test_one[é🐕] PASSED [0.25s] [  1%]
2026-03-04T05:00:02.1000000Z src\\test\\test_a.py::TestA::test_two SKIPPED [0.01s] (big) [  2%]
2026-03-04T10:00:02.1000000Z ##[error]The operation was canceled.
"""
XML = """\
<?xml version="1.0" encoding="utf-8"?>
<testsuites><testsuite>
<testcase classname="test.test_a.TestA" name="test_two"/>
<testcase classname="test.test_a.TestA" name="test_three[é🐕]"/>
</testsuite></testsuites>
"""
NEXT = "test_a.py::TestA::test_three[é🐕]"

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: text.replace("\n", " \n\n").encode(),
    "copied from a page": lambda text: text.replace("Z ", "Z\xa0").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "colour": lambda text: re.sub("PASSED|SKIPPED", "\x1b[32m\\g<0>\x1b[0m", text).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "two gzips of utf-16": lambda text: b"".join(
        gzip.compress(part) for part in (text.encode("utf-16")[:99], text.encode("utf-16")[99:])
    ),
}


def import_bytes(project, data, *args, **options):
    (project.path / "saved").write_bytes(data)
    return project.run("saved", *args, command="import", **options)


@pytest.mark.parametrize("text", [HUNG, XML], ids=["log", "xml"])
def test_a_copy_reads_the_same_and_is_stored_once(project, server, text):
    clean = import_bytes(project, text.encode(), "--server", server.grpc)
    assert "stored in the run" in clean.output
    for name, save in SAVED.items():
        result = import_bytes(project, save(text), "--server", server.grpc)
        assert result.json == clean.json, name
        assert "already in the run" in result.output, name
    assert len(server.get("/api/v1/runs")["runs"]) == 1


def test_utf16_across_the_pieces_of_a_long_file(project):
    names = [f"a.py::test_x[{'🐕' * 50}{number}]" for number in range(3000)]
    text = "".join(f"{name} PASSED\n" for name in names)
    assert list(import_bytes(project, text.encode("utf-16")).tests) == names


def test_labels_come_only_from_the_files_and_the_flags(project):
    here = {"TORCHDOG_LABEL": "runner=here", "RUNNER_NAME": "here", "TEST_CONFIG": "here"}
    result = import_bytes(project, HUNG.encode(), "--label", "os=windows", env=here)
    assert result.json["labels"] == {
        "os": "windows",
        "torch": "2.11.0+rocm7.14.0a20260301",
        "rocm": "7.14.0a20260301",
    }


def test_the_server_gets_the_job_with_its_own_time_and_link(project, server):
    link = "https://ci.example.com/job/7"
    flags = "--server", server.grpc, "--run", "night", "--job-url", link
    result = import_bytes(project, HUNG.encode(), *flags)
    run = server.get("/api/v1/runs/night")
    (incident,) = run["incidents"]
    assert (result.status, run["counts"]) == (1, {"passed": 1, "skipped": 1})
    assert (incident["kind"], incident["test"]) == ("hang", None)
    assert incident["after_test"] == "test_a.py::TestA::test_two"
    assert (incident["job_url"], int(incident["happened_at"])) == (link, 1772618402)


def test_a_job_that_shows_only_whole_files_is_green(project, server):
    log = b"test_a 1/1 was successful, full logs can be found in artifacts\n"
    assert import_bytes(project, log, "--server", server.grpc, "--run", "night").status == 0
    assert project.torchdog("runs", "night", "--wait", "--server", server.grpc).status == 0


def test_the_folder_outlasts_a_server_that_is_down(project, server):
    server.stop()
    result = import_bytes(project, HUNG.encode(), "--server", server.grpc, "--run", "night")
    assert result.status == 3
    assert "torchdog upload" in result.output
    before = result.json
    assert (project.torchdog("report", result.folder).status, result.json) == (1, before)
    server.start()
    assert project.torchdog("upload", "--server", server.grpc, result.folder).status == 0
    assert server.get("/api/v1/runs/night")["counts"] == before["counts"]


def test_another_run_gives_a_guess_that_blames_nobody(project):
    project.write("ids.txt", f"test/test_a.py::TestA::test_two\ntest/{NEXT}\n")
    good = project.run(project.write("good.xml", XML), command="import")
    assert import_bytes(project, HUNG.encode()).incident["likely_test"] is None
    for witness in "good.xml", "ids.txt", good.folder:
        result = import_bytes(project, HUNG.encode(), "--order", witness)
        assert (result.incident["test"], result.incident["likely_test"]) == (None, NEXT)
        assert result.incident["silent_s"] == 5 * 3600
        assert f"(a guess: in {NEXT})" in result.output
        assert NEXT not in result.tests


def test_the_stall_timeout_says_what_is_silent(project):
    assert import_bytes(project, HUNG.encode(), "--stall-timeout=6h").incident["kind"] == "infra"


def test_a_folder_of_jobs(project, server):
    for version in "2.9.0", "2.10.0":
        project.write(f"jobs/{version}/env.txt", f"PyTorch version: {version}")
        project.write(f"jobs/{version}/reports/A.XML", XML.replace("test_two", f"test_{version}"))
    project.write("jobs/notes.txt", "nothing of use")
    result = project.run("jobs", "--server", server.grpc, "--run", "all", command="import")
    assert result.status == 0
    assert "jobs/notes.txt was left out" in result.output
    cells = server.get("/api/v1/runs/all")["cells"]
    assert sorted(cell["labels"]["torch"] for cell in cells) == ["2.10.0", "2.9.0"]

    project.write("jobs/killed.xml", "")
    result = project.run("jobs", command="import")
    assert result.status == 3
    assert "killed.xml" in result.json["reason"]


def test_a_truncated_gzip_gives_what_it_has(project):
    data = gzip.compress("".join(f"a.py::test_{n} PASSED\n" for n in range(9000)).encode())
    result = import_bytes(project, data[: len(data) // 2])
    assert result.status == 3
    assert "gzip data is truncated" in result.json["reason"]
    assert result.json["counts"]["passed"] > 1000


def test_bad_files_are_refused_with_the_cause(project):
    with zipfile.ZipFile(project.path / "logs.zip", "w") as archive:
        archive.writestr("job.log", HUNG)
    for data, cause in [
        (b"", "it is empty"),
        (b"Dear diary\n", "it has no test results"),
        (bytes(range(256)) * 4, "it is not UTF-8 or UTF-16 text"),
        ((project.path / "logs.zip").read_bytes(), "it is a zip file"),
        (b'<?xml version="1.0"?><coverage/>', "its root is <coverage>"),
        (b"<testsuites><testsuite><testcase na", "its XML is truncated"),
        (b"<testsuites>\n<a></b></testsuites>", "malformed at line 2"),
    ]:
        result = import_bytes(project, data)
        assert (result.status, cause in result.output) == (2, True), cause
        assert not result.folder.exists()
    assert "No such file" in project.run("missing.log", command="import").output


def test_memory_does_not_grow_with_the_log(project):
    lines = [f"a.py::test_{n} PASSED [ 1%]\n{'noise ' * 150}\n" for n in range(1000)]
    megabyte = "".join(lines).encode()

    def peak_kb(megabytes):
        words = [TORCHDOG, "import", "/dev/stdin", "--out", project.path / f"out{megabytes}"]
        with subprocess.Popen(words, stdin=subprocess.PIPE, env=project.env) as process:
            process.stdin.writelines([megabyte] * megabytes + [b"x" * (1 << 20)] * megabytes)
            process.stdin.write(b"\n== 1000 passed in 1.0s ==\n")
            process.stdin.close()
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return usage.ru_maxrss

    assert peak_kb(60) - peak_kb(10) < 20_000
