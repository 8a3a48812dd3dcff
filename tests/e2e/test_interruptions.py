"""A run that is cancelled, killed or cut short still tells what it knew."""

import ctypes
import os
import select
import signal

import pytest
from harness import GIVE_UP_SECONDS, Result, functions

SUITE = """
    import os, signal
    import kit

    def test_done(): pass
    def test_running():
        if os.fork() == 0:
            os.setsid()
            signal.pause()
        kit.meet()
    def test_waiting(): pass
"""
OUTCOMES = {
    "test_a.py::test_done": "passed",
    "test_a.py::test_running": "not_run",
    "test_a.py::test_waiting": "not_run",
}


def pidfd_open(pid):
    """Builds of Python for old kernels lack `os.pidfd_open`."""
    return ctypes.CDLL(None).syscall(434, pid, 0)


def report(project, folder):
    done = project.torchdog("report", folder)
    return Result(done.status, done.output, folder)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_snapshots_the_running_test(project, number):
    project.write("test_a.py", SUITE)
    running = project.start(start_new_session=True)
    project.meet()
    # To the whole group, as a terminal or a job's cancel does.
    os.killpg(running.process.pid, number)
    result = running.wait()
    assert (result.status, result.outcomes) == (3, OUTCOMES)
    assert number.name in result.json["reason"]
    assert (result.incident["kind"], result.incident["test"]) == ("infra", list(OUTCOMES)[1])
    assert "test_running" in functions(result.threads()[0])
    assert result.junit.find(".//error") is not None
    assert project.survivors() == []


def test_the_deadline_snapshots_every_worker(project):
    project.write("conftest.py", "import kit\nkit.meet()")
    result = project.run("--deadline", "3s", "--jobs", "2")
    assert result.status == 3
    assert "deadline" in result.json["reason"]
    assert [incident["kind"] for incident in result.incidents] == ["infra", "infra"]
    assert all(result.threads(incident) for incident in result.incidents)
    assert project.survivors() == []


def test_after_sigkill_no_worker_is_left_and_the_journal_tells(project):
    project.write("test_a.py", SUITE)
    running = project.start(env={"TMPDIR": str(project.write("scratch/keep", "").parent)})
    project.meet()
    handles = [pidfd_open(pid) for pid in project.survivors()]
    running.process.kill()
    for handle in handles:
        assert select.select([handle], [], [], GIVE_UP_SECONDS)[0]
        os.close(handle)
    assert not list(project.path.glob("scratch/torchdog-*"))

    result = report(project, running.wait().folder)
    assert result.status == 3
    # The last events may have been on their way to the journal.
    assert list(result.outcomes) in (list(OUTCOMES), ["test_a.py"])
    assert result.outcomes.get("test_a.py::test_running", "not_run") == "not_run"
    assert result.junit.find(".//error") is not None


def test_a_torn_journal_is_never_green(project):
    project.write("test_a.py", "def test_a(): pass\ndef test_b(): pass")
    result = project.run()
    journal = result.folder / "journal.pb"
    whole = journal.read_bytes()
    for damaged in whole[:-1], whole[:-40], whole[:-30] + b"\0" * 30:
        journal.write_bytes(damaged)
        rebuilt = report(project, result.folder)
        assert rebuilt.status == 3
        assert "torn" in rebuilt.output
        assert rebuilt.outcomes["test_a.py::test_a"] == "passed"
    journal.write_bytes(whole[:3])
    rebuilt = report(project, result.folder)
    assert rebuilt.status == 2
    assert "not a torchdog journal" in rebuilt.output


def test_a_closed_pipe_does_not_end_the_run(project):
    project.write("test_a.py", "def test_a(): assert False\ndef test_b(): pass")
    reader, writer = os.pipe()
    os.close(reader)
    result = project.run(stdout=writer)
    os.close(writer)
    assert (result.status, result.json["counts"]) == (1, {"passed": 1, "failed": 1})
