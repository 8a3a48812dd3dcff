"""Where ptrace is denied, torchdog reports what it still can, and how to allow the rest."""

import os
import subprocess

import pytest
from harness import KIT, functions

ADVICE = "--cap-add=SYS_PTRACE"


@pytest.fixture(scope="module")
def without_ptrace(tmp_path_factory):
    path = tmp_path_factory.mktemp("kit") / "without_ptrace"
    subprocess.run(["cc", KIT / "without_ptrace.c", "-o", path], check=True)
    return path


def test_seccomp_leaves_python_frames_and_crashes(project, without_ptrace):
    project.write(
        "test_a.py",
        """
        import time, kit
        def test_blocked(): time.sleep(3600)
        def test_crash(): kit.native.kit_write_to(8)
        def test_after(): pass
        """,
    )
    result = project.run("--stall-timeout", "2s", under=[without_ptrace])
    assert list(result.outcomes.values()) == ["hung", "crashed", "passed"]
    hang, crash = result.incidents
    assert "test_blocked" in functions(result.blamed_thread(hang))
    assert {"kit_write_to", "test_crash"} <= set(functions(result.blamed_thread(crash)))
    assert ADVICE in (result.folder / hang["text"]).read_text()


def test_a_busy_thread_waits_for_the_test_timeout(project, without_ptrace):
    project.write("test_a.py", "import kit\ndef test_it(): kit.native.hipDeviceSynchronize()")
    result = project.run("--stall-timeout", "1s", "--test-timeout", "5s", under=[without_ptrace])
    assert result.incident["kind"] == "timeout"
    assert "test_it" in functions(result.blamed_thread())
    assert ADVICE in result.output


def test_a_process_that_cannot_be_read_falls_back_on_faulthandler(project):
    # The kernel refuses such a process to all but CAP_SYS_PTRACE, as Yama's strict scopes do.
    project.write("conftest.py", "import ctypes\nctypes.CDLL(None).prctl(4, 0)  # Not dumpable.")
    project.write(
        "test_a.py",
        """
        import threading, time, kit
        def test_slow(): kit.native.kit_compute(5)
        def test_blocked(): threading.Event().wait()
        def test_crash(): kit.native.kit_write_to(8)
        def test_after(): pass
        """,
    )
    powerless = ["setpriv", "--bounding-set=-sys_ptrace"] if os.geteuid() == 0 else []
    result = project.run("--stall-timeout", "2s", "--test-timeout", "60s", under=powerless)
    assert list(result.outcomes.values()) == ["passed", "hung", "crashed", "passed"]
    hang, crash = result.incidents
    assert "test_blocked" in functions(result.blamed_thread(hang))
    assert "SIGSEGV" in crash["reason"]
    assert ADVICE in result.output
