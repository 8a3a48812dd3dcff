"""`torchdog exec` around commands that start pytest."""

import signal
import subprocess

import pytest
from harness import functions

HANGS_ONCE = """
    import kit
    def test_before(): pass
    def test_culprit():
        print("last words")
        if kit.first_time("culprit"):
            kit.native.hipDeviceSynchronize()
    def test_after(): pass
    """
# As PyTorch's run_test.py does, it reads the log to its end and tries again.
RETRIES = """
    import subprocess, sys, kit
    for _ in range(2):
        done = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True)
        kit.note(done.returncode)
        if done.returncode == 0:
            break
    sys.exit(done.returncode != 0)
    """


def watch(project, *words, **options):
    return project.run("--stall-timeout", "3s", "--", *words, command="exec", **options)


def watch_pytest(project, *args, **options):
    return watch(project, project.python, "-m", "pytest", *args, **options)


def watch_wrapper(project):
    return watch(project, project.python, project.write("wrapper.py", RETRIES))


def test_every_test_is_reported(any_project):
    any_project.write(
        "test_a.py",
        """
        import pytest
        def test_pass(): pass
        def test_fail():
            print("a clue")
            assert 1 == 2
        @pytest.mark.skip
        def test_skip(): pass
        @pytest.mark.xfail
        def test_xfail(): assert 0
        def test_deselected(): pass
        """,
    )
    any_project.write("test_empty.py", "")
    any_project.write("test_broken.py", "import nothing_by_this_name")
    result = watch_pytest(any_project, "--continue-on-collection-errors", "-k", "not deselected")
    assert result.status == 1
    assert result.outcomes == {
        "test_a.py::test_pass": "passed",
        "test_a.py::test_fail": "failed",
        "test_a.py::test_skip": "skipped",
        "test_a.py::test_xfail": "xfailed",
        "test_broken.py": "error",
    }
    assert "a clue" in result.junit.find(".//testcase[@name='test_fail']/system-out").text
    assert "1 failed, 1 passed, 1 skipped, 1 deselected" in result.output


def test_a_hang_in_the_command_itself_leaves_the_rest_not_run(project):
    project.write("test_a.py", HANGS_ONCE)
    result = watch_pytest(project)
    assert result.status == 1
    assert list(result.outcomes.values()) == ["passed", "hung", "not_run"]
    assert result.incident["after_test"] == "test_a.py::test_before"


@pytest.mark.parametrize("capture", ["fd", "sys", "no"])
def test_the_incident_has_the_tests_output(project, capture):
    project.write("test_a.py", HANGS_ONCE)
    assert "| last words" in watch_pytest(project, "-q", f"--capture={capture}").output.replace(
        "| .", "| "
    )


def test_only_the_stuck_pytest_is_ended_and_the_wrapper_retries(project):
    project.write("test_a.py", HANGS_ONCE)
    result = watch_wrapper(project)
    assert [note.text for note in project.notes()] == ["-9", "0"]
    assert result.status == 1
    assert list(result.outcomes.values()) == ["passed", "flaky", "passed"]
    assert result.incident["test"] == "test_a.py::test_culprit"
    assert "hipDeviceSynchronize" in functions(result.blamed_thread())
    assert len(result.snapshot()["processes"]) == 1


def test_a_stuck_pytests_daemon_is_dumped_and_ended_with_it(project):
    project.write(
        "test_a.py",
        """
        import os, kit
        def test_culprit():
            if not kit.first_time("culprit"):
                return
            if os.fork() == 0:
                os.setsid()
                if os.fork() != 0:
                    os._exit(0)
            kit.native.kit_lock_twice()
        """,
    )
    result = watch_wrapper(project)
    assert [note.text for note in project.notes()] == ["-9", "0"]
    stuck = [thread for thread in result.threads() if "kit_lock_twice" in functions(thread)]
    assert len(stuck) == 2


@pytest.mark.parametrize(
    ("death", "signature"),
    [
        ("kit.native.kit_write_to(16)", "v1 crash SIGSEGV: kit_write_to"),
        ("os._exit(9)", "v1 crash"),
    ],
)
def test_a_crash_beneath_a_wrapper_names_its_test(project, death, signature):
    project.write(
        "test_a.py", f"import os, kit\ndef test_culprit():\n    if kit.first_time('x'): {death}"
    )
    result = watch_wrapper(project)
    assert (result.status, result.outcomes) == (1, {"test_a.py::test_culprit": "flaky"})
    assert result.incident["signature"] == signature


def test_a_crash_of_the_command_itself_is_one_incident(project):
    project.write("test_a.py", "import kit\ndef test_culprit(): kit.native.kit_write_to(16)")
    result = watch_pytest(project)
    assert result.status == 128 + signal.SIGSEGV
    assert result.incident["test"] == "test_a.py::test_culprit"


def test_a_hang_at_import_names_the_file(project):
    project.write("test_a.py", "import kit\nif kit.first_time('x'): kit.native.kit_lock_twice()")
    project.write("test_b.py", "def test_b(): pass")
    result = watch_wrapper(project)
    assert (result.incident["phase"], result.incident["test"]) == ("collect", "test_a.py")
    assert result.outcomes == {"test_a.py": "flaky", "test_b.py::test_b": "passed"}


def test_a_wrapper_that_hangs_after_its_pytest_is_ended(project):
    project.write("test_a.py", "def test_a(): pass")
    python = project.python
    script = f"{python} -m pytest; {python} -c 'import kit; kit.native.kit_lock_twice()'"
    result = watch(project, "sh", "-c", script)
    assert result.status == 1
    assert (result.incident["test"], result.incident["after_test"]) == (None, "test_a.py::test_a")


def test_the_test_timeout_ends_tests_but_not_what_follows_them(project):
    project.write("test_a.py", "def test_spin():\n    while True: pass")
    project.write("test_b.py", "def test_b(): pass")
    script = project.write(
        "script.py",
        """
        import subprocess, sys, pytest, kit
        subprocess.run([sys.executable, "-m", "pytest", "test_a.py"])
        pytest.main(["test_b.py"])
        kit.native.kit_compute(8)
        pytest.main(["test_b.py"])
        """,
    )
    limits = ["--test-timeout", "3s", "--stall-timeout", "3s"]
    result = project.run(*limits, "--", project.python, script, command="exec")
    assert result.outcomes == {"test_a.py::test_spin": "timed_out", "test_b.py::test_b": "passed"}
    assert result.incident["kind"] == "timeout"
    assert len(result.tests["test_b.py::test_b"]["attempts"]) == 2


def test_under_xdist_only_the_stuck_worker_is_ended(project):
    project.require("xdist")
    slow = "def test_slow(): kit.native.kit_compute(8)\n"
    project.write("test_a.py", HANGS_ONCE + slow)
    result = watch_pytest(project, "-n", "3")
    assert result.incident["test"] == "test_a.py::test_culprit"
    assert sorted(result.outcomes.values()) == ["hung", "passed", "passed", "passed"]
    assert result.incident["command"].endswith("-m pytest -n0 test_a.py::test_culprit")


@pytest.mark.parametrize(
    "variables", ["PYTHONPATH=/nowhere", "-u PYTHONPATH", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"]
)
def test_a_wrapper_may_change_the_environment(project, variables):
    project.write("test_a.py", "def test_a(): pass")
    result = watch(project, "env", *variables.split(), "bash", "-c", f"{project.python} -m pytest")
    assert (result.status, result.outcomes) == (0, {"test_a.py::test_a": "passed"})


def test_a_pytest_inside_a_test_is_not_reported(project):
    project.write("inner.py", "def test_inner(): assert 0")
    project.write(
        "test_a.py",
        """
        import subprocess, sys, pytest
        def test_outer():
            assert subprocess.run([sys.executable, "-m", "pytest", "inner.py"]).returncode == 1
            assert pytest.main(["inner.py"]) == 1
        """,
    )
    result = watch_pytest(project)
    assert (result.status, result.outcomes) == (0, {"test_a.py::test_outer": "passed"})


def test_the_command_to_run_it_again_has_the_wrappers_switches(project):
    project.write(
        "test_a.py",
        """
        import os, kit
        def test_culprit():
            if os.environ["PYTORCH_TEST_WITH_SLOW"] == "a b":
                kit.native.kit_write_to(16)
        """,
    )
    words = [project.python, "-m", "pytest", "-x", "--junitxml", "mine.xml", "-q", "test_a.py"]
    command = watch(project, "env", "PYTORCH_TEST_WITH_SLOW=a b", *words).incident["command"]
    assert command.endswith("-m pytest -q test_a.py::test_culprit")
    again = subprocess.run(["bash", "-c", command + "; exit $?"], env=project.env, cwd="/")
    assert again.returncode == 128 + signal.SIGSEGV


def test_a_cancel_names_the_running_test(project):
    project.write("test_a.py", "import kit\ndef test_a(): kit.meet()")
    wrapper = project.write("wrapper.py", RETRIES)
    running = project.start("--", project.python, wrapper, command="exec")
    project.meet()
    running.process.terminate()
    result = running.wait()
    assert (result.status, result.incident["test"]) == (3, "test_a.py::test_a")
    assert project.survivors() == []


def test_a_timeout_marker_is_honoured_without_its_plugin(project):
    project.write(
        "test_a.py", "import pytest\n@pytest.mark.timeout(1)\ndef test_a():\n    while 1: pass"
    )
    assert watch_pytest(project, "-p", "no:timeout").outcomes == {"test_a.py::test_a": "timed_out"}


def test_two_projects_with_one_id_are_kept_apart(project):
    for name, body in ("a", "assert 0"), ("b", "pass"):
        project.write(f"{name}/pytest.ini", "[pytest]")
        project.write(f"{name}/test_x.py", f"def test_x(): {body}")
    result = watch(project, "sh", "-c", f"for p in a b; do {project.python} -m pytest $p; done")
    assert result.outcomes == {"test_x.py::test_x": "failed", "b/test_x.py::test_x": "passed"}
