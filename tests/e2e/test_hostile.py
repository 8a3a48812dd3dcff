"""Tests that do their worst to the process around them."""

import pytest
from harness import is_alive

AFTER = """
def test_after(): pass
def test_after_fails():
    print("still captured")
    assert False
"""

HARMLESS = {
    "fork": """
        import multiprocessing, os, sys

        def test_child_exits():
            if os.fork() == 0: os._exit(0)
            os.wait()
        def test_child_returns_into_pytest():
            if os.fork() != 0: os.wait()
        def test_child_raises():
            if os.fork() == 0: sys.exit(3)
            os.wait()
        def test_pool():
            with multiprocessing.get_context("fork").Pool(2) as pool:
                assert pool.map(abs, [-1]) == [1]
        """,
    "patch": """
        import builtins, json, os, socket, time
        import pytest

        @pytest.fixture(autouse=True)
        def broken(monkeypatch):
            for module, names in (
                (os, "write read getpid fstat open _exit"),
                (time, "time monotonic perf_counter sleep"),
                (json, "dumps loads"),
                (socket, "socket"),
                (builtins, "open"),
            ):
                for name in names.split(): monkeypatch.setattr(module, name, None)

        def test_patched(): pass
        """,
    "descriptors": """
        import os

        def test_close_all(): os.closerange(3, 1024)
        def test_close_again(): os.closerange(3, 1024)
        """,
    "directory": """
        import os, shutil

        def test_move(): os.chdir("/")
        def test_move_and_remove(tmp_path):
            os.chdir(tmp_path)
            shutil.rmtree(tmp_path)
        def test_back(): os.chdir("/")
        """,
    "environment": """
        import os, subprocess, sys

        def test_nested_pytest(tmp_path):
            (tmp_path / "test_inner.py").write_text("def test_inner(): pass")
            subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, check=True)
        def test_clear(monkeypatch):
            for name in list(os.environ):
                if name != "PYTEST_CURRENT_TEST": monkeypatch.delenv(name)
        """,
    "garbage": """
        import os

        def test_invalid_utf8(): os.write(1, bytes(range(256)))
        def test_surrogate(record_property): record_property("\\udc80\\0", "\\udcff\\x1b")
        """,
}


def test_the_worker_carries_on(any_project):
    for name, source in HARMLESS.items():
        path = any_project.write(f"test_{name}.py", source)
        any_project.write(f"{path.stem}_after.py", AFTER)
    result = any_project.run()
    assert result.incidents == []
    assert len(result.tests) == 14 + 2 * len(HARMLESS)
    for name, test in result.tests.items():
        (attempt,) = test["attempts"]
        assert attempt["worker"] == 1
        assert attempt["outcome"] == ("failed" if name.endswith("fails") else "passed"), name
        assert not name.endswith("fails") or attempt["output"] == "still captured\n", name
    assert len(result.junit.findall(".//testcase")) == len(result.tests)


@pytest.mark.parametrize("capture", ["fd", "sys", "no"])
def test_descriptors_closed_and_reused(project, capture):
    project.write(
        "test_a.py",
        """
        import os

        def test_reuse():
            os.closerange(3, 1024)
            files = [open(f"file{i}", "w") for i in range(30)]
            for file in files: file.close()
        """,
    )
    project.write("test_b.py", AFTER)
    result = project.run("--", f"--capture={capture}")
    assert list(result.outcomes.values()) == ["passed", "passed", "failed"]
    assert "still captured" in result.tests["test_b.py::test_after_fails"]["attempts"][0]["output"]


def test_tests_that_end_their_process(project):
    project.write(
        "test_a.py",
        """
        import os, signal, sys

        def test_exit_zero(): os._exit(0)
        def test_exit_one(): os._exit(1)
        def test_exec(): os.execv("/bin/true", ["true"])
        def test_kill_group(): os.killpg(0, signal.SIGKILL)
        def test_terminate(): os.kill(os.getpid(), signal.SIGTERM)
        def test_kill_parent():
            os.kill(os.getppid(), signal.SIGKILL)
            signal.pause()
        def test_after(): pass
        """,
    )
    result = project.run()
    assert list(result.outcomes.values()) == ["crashed"] * 6 + ["passed"]
    reasons = ["status 0", "status 1", "status 0", "SIGKILL", "SIGTERM", "SIGKILL"]
    for incident, reason in zip(result.incidents, reasons):
        assert reason in incident["reason"]
    assert result.status == 1
    assert project.survivors() == []


def test_daemons_neither_hold_up_the_run_nor_outlive_it(project):
    project.write(
        "test_a.py",
        """
        import os, signal
        import kit

        def test_daemon():
            ready, tell = os.pipe()
            if os.fork() == 0:
                os.setsid()
                if os.fork() != 0: os._exit(0)
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                kit.note("daemon")
                os.write(tell, b"x")
                signal.pause()
            os.read(ready, 1)
        """,
    )
    result = project.run()
    assert (result.status, result.incidents) == (0, [])
    (daemon,) = project.notes()
    assert not is_alive(daemon.pid)


def test_ids_that_change_with_each_import_are_never_green(project):
    project.write(
        "test_a.py",
        """
        import os, pytest

        def test_die(): os._exit(1)
        @pytest.mark.parametrize("pid", [os.getpid()])
        def test_changing(pid): pass
        """,
    )
    _, changing = project.run().tests.values()
    assert changing["outcome"] == "not_run"
    assert "its id changes" in changing["attempts"][0]["message"]


def test_a_file_that_exits_on_import_fails_alone(any_project):
    any_project.write("test_a.py", "import sys\nprint('no GPU here')\nsys.exit(0)")
    any_project.write("test_b.py", "def test_it(): pass")
    result = any_project.run()
    assert result.outcomes == {"test_a.py": "error", "test_b.py::test_it": "passed"}
    (attempt,) = result.tests["test_a.py"]["attempts"]
    assert ("SystemExit" in attempt["message"], result.incidents) == (True, [])
    assert "no GPU here" in attempt["output"]
