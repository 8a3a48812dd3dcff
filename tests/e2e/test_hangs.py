"""A hang in any phase is named, its whole tree is captured and killed, and the rest run."""

import json

import pytest
from harness import functions, is_alive, own_cgroup

STALL = ("--stall-timeout", "2s")
# Start-up and collection get four times as long.
LOADING_STALL = ("--stall-timeout", "1s")


def test_hangs_in_the_phases_of_a_test(project):
    for phase, before, body, after in (
        ("setup", "stick()", "pass", "pass"),
        ("call", "pass", "stick()", "pass"),
        ("teardown", "pass", "pass", "stick()"),
    ):
        project.write(
            f"test_{phase}.py",
            f"""
            import time, pytest

            def stick(): time.sleep(3600)
            @pytest.fixture
            def resource():
                {before}
                yield
                {after}

            def test_stuck(resource): {body}
            def test_after(): pass
            """,
        )
    result = project.run(*STALL, "--jobs", "3")
    assert (result.status, result.json["counts"]) == (1, {"hung": 3, "passed": 3})
    for incident in result.incidents:
        assert incident["kind"] == "hang"
        assert incident["test"] == f"test_{incident['phase']}.py::test_stuck"
        assert "stick" in functions(result.blamed_thread(incident))


def test_hang_at_start_up(project):
    project.write("conftest.py", "import kit\nkit.first_time('a') and kit.native.kit_lock_twice()")
    project.write("test_a.py", "def test_it(): pass")
    result = project.run(*LOADING_STALL)
    assert (result.status, result.json["counts"]) == (1, {"passed": 1})
    assert (result.incident["phase"], result.incident["test"]) == ("startup", None)
    assert "kit_lock_twice" in functions(result.blamed_thread())


def test_hang_in_collection(project):
    project.write("test_a.py", "import kit\nkit.native.kit_lock_twice()")
    project.write("test_b.py", "def test_it(): pass")
    result = project.run(*LOADING_STALL)
    assert result.outcomes == {"test_a.py": "hung", "test_b.py::test_it": "passed"}
    assert (result.incident["phase"], result.incident["test"]) == ("collect", "test_a.py")


def test_loading_gets_more_time_than_a_test(project):
    polling = "import time\nend = time.time() + 4\nwhile time.time() < end: time.sleep(0.05)\n"
    project.write("conftest.py", polling)
    project.write("test_a.py", polling + "def test_it(): pass")
    result = project.run(*STALL)
    assert (result.status, result.incidents) == (0, [])


def test_hang_at_exit(project):
    project.write(
        "test_a.py",
        """
        import threading
        def test_it(): threading.Thread(target=threading.Event().wait).start()
        """,
    )
    result = project.run(*STALL)
    assert (result.status, result.json["counts"]) == (1, {"passed": 1})
    incident = result.incident
    assert (incident["phase"], incident["test"]) == ("exit", None)
    assert incident["after_test"] == "test_a.py::test_it"
    assert result.junit.find(".//error") is not None


def test_hang_in_a_session_fixtures_teardown(project):
    project.write(
        "test_a.py",
        """
        import kit, pytest

        @pytest.fixture(scope="session", autouse=True)
        def wide():
            yield
            kit.native.kit_lock_twice()

        def test_first(): pass
        def test_last(): pass
        """,
    )
    result = project.run(*STALL)
    assert list(result.outcomes.values()) == ["passed", "hung"]
    assert result.incident["phase"] == "teardown"


def test_the_test_timeout_ends_a_test_that_keeps_moving(project):
    project.write(
        "test_a.py",
        """
        import itertools, time
        def test_endless():
            for i in itertools.count():
                print(i)
                time.sleep(0.01)
        def test_after(): pass
        """,
    )
    result = project.run("--test-timeout", "2s")
    assert list(result.outcomes.values()) == ["timed_out", "passed"]
    assert (result.status, result.incident["kind"]) == (1, "timeout")
    assert "test_endless" in functions(result.blamed_thread())


def test_spinning_in_a_gpu_wait_is_no_progress(project):
    project.write("test_a.py", "import kit\ndef test_it(): kit.native.hipDeviceSynchronize()")
    result = project.run(*STALL)
    assert result.outcomes == {"test_a.py::test_it": "hung"}
    assert functions(result.blamed_thread())[0] == "hipDeviceSynchronize"


def test_the_whole_tree_is_captured_then_killed(project):
    project.write(
        "test_a.py",
        """
        import os, signal, subprocess, sys
        import kit

        def in_child(): kit.native.kit_lock_twice()
        def in_daemon():
            os.setsid()
            if os.fork() != 0: os._exit(0)
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            signal.pause()

        def test_stuck():
            if os.fork() == 0: in_daemon()
            subprocess.run([sys.executable, "-c", "import test_a; test_a.in_child()"])
        def test_after(): kit.meet()
        """,
    )
    project.write("rules.yaml", "timeouts: [{match: '*::test_after', stall_timeout: 5m}]")
    running = project.start(*STALL, "--config", "rules.yaml")
    guest = project.meet()
    (saved,) = project.path.glob(".out*/incidents/1/snapshot.json")
    processes = json.loads(saved.read_text())["processes"]
    assert not any(is_alive(process["pid"]) for process in processes)
    guest.release()
    result = running.wait()
    assert list(result.outcomes.values()) == ["hung", "passed"]
    frames = {function for thread in result.threads() for function in functions(thread)}
    assert {"test_stuck", "in_child", "kit_lock_twice", "in_daemon"} <= frames


@pytest.fixture
def freezer(project):
    """What cgroup v1 freezes outlives SIGKILL, as a process stuck in a driver does."""
    with own_cgroup("freezer") as group:
        state = group / "freezer.state"
        if not state.exists():
            pytest.skip("there is no cgroup v1 freezer")
        state.write_text("FROZEN")
        yield group / "cgroup.procs"
        state.write_text("THAWED")
        project.close()


def test_a_process_that_survives_sigkill(project, freezer):
    project.write("test_a.py", "import kit\ndef test_stuck(): kit.meet()\ndef test_after(): pass")
    running = project.start("--stall-timeout", "5s")
    pid = project.meet().pid
    freezer.write_text(str(pid))
    result = running.wait()
    hang, survival = result.incidents
    assert hang["cause"] == "uninterruptible"
    assert "test_stuck" in functions(result.blamed_thread(hang))
    assert survival["kind"] == "infra"
    assert f"Process {pid} survived SIGKILL" in survival["reason"]
    assert list(result.outcomes.values()) == ["hung", "passed"]
