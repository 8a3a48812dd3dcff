"""`torchdog import` on what real pytest and unittest print."""

import shutil

import pytest

MIXED = """
    import unittest
    import pytest

    @pytest.fixture
    def bad_setup():
        raise RuntimeError("no fixture")

    @pytest.fixture
    def bad_teardown():
        yield
        raise RuntimeError("no teardown")

    def test_pass():
        print("some output")

    @pytest.mark.parametrize("word", ["a b", "c - d"])
    def test_word(word):
        assert len(word) == 3

    def test_setup(bad_setup): pass
    def test_teardown(bad_teardown): pass

    @pytest.mark.skip(reason="not today")
    def test_skip(): pass

    @pytest.mark.xfail
    def test_xfail(): assert False

    class TestCase(unittest.TestCase):
        def test_library(self):
            print("other.py::test_quoted FAILED")
            try:
                {}["key"]
            except KeyError:
                raise RuntimeError("miopenStatusBadParm at 0x12ab, and a message that is "
                                   "longer than any terminal is wide\\nmore")
"""

CRASH = """
    import ctypes

    def read_null():
        ctypes.string_at(0)

    def test_before(): pass

    def test_crash():
        read_null()

    def test_after(): pass
"""


def run_pytest(project, *args):
    return project.spawn(project.python, "-m", "pytest", *args, env={"CI": ""}).wait().output


def import_text(project, text):
    return project.run(project.write("job.log", text), command="import")


def signatures(result):
    last = {name: test["attempts"][-1] for name, test in result.tests.items()}
    return {name: (a["signature"], a.get("family")) for name, a in last.items() if "signature" in a}


def places(result):
    return [(i["kind"], i["phase"], i["test"], i["after_test"]) for i in result.incidents]


@pytest.mark.parametrize(
    "options",
    [["-v"], ["-vv", "--tb=short", "-rA", "--color=yes"], ["-v", "--tb=native"], ["-v", "-n2"]],
    ids=" ".join,
)
def test_a_log_and_its_xml_read_as_the_watched_run_does(project, options):
    if "-n2" in options:
        project.require("xdist")
    project.write("sub/test_a.py", MIXED)
    project.write("sub/test_b.py", "import not_installed")
    watched = project.run("--", *(word for word in options if word.startswith("--tb")))
    log = run_pytest(project, "--continue-on-collection-errors", "--junitxml=a.xml", *options)
    project.write("job.log", log)

    for files in ["job.log"], ["a.xml"], ["a.xml", "job.log"]:
        result = project.run(*files, command="import")
        assert result.outcomes == watched.outcomes, files
        assert signatures(result) == signatures(watched), files
        assert {len(test["attempts"]) for test in result.json["tests"]} == {1}, files
        assert (result.status, result.incidents) == (1, [])


def test_without_verbose_only_failures_and_whole_files_are_known(project):
    project.write("test_a.py", "def test_good(): pass\ndef test_bad(): raise KeyError(1)")
    project.write("test_b.py", "def test_good(): pass")
    result = import_text(project, run_pytest(project))
    assert result.outcomes == {"test_a.py::test_bad": "failed", "test_b.py": "passed"}
    assert "does not name all of its tests" in result.output


def test_output_between_a_name_and_its_result(project):
    project.write(
        "test_a.py",
        """
        def test_lines(): print("check FAILED\\nKilled")
        def test_glued(): print("no newline", end="")
        def test_last(): print("x", end=""); assert False
        """,
    )
    result = import_text(project, run_pytest(project, "-vs"))
    assert list(result.outcomes.values()) == ["passed", "passed", "failed"]
    assert result.incidents == []


def test_a_pass_on_a_rerun_is_flaky(project):
    project.require("pytest_rerunfailures")
    project.write("test_a.py", "tries = []\ndef test_x():\n tries.append(1); assert len(tries) > 2")
    project.write("job.log", run_pytest(project, "-v", "--reruns=2"))
    result = project.run("job.log", command="import")
    attempts = result.tests["test_a.py::test_x"]["attempts"]
    assert [attempt["outcome"] for attempt in attempts] == ["failed", "failed", "passed"]
    assert (result.status, result.json["counts"]) == (0, {"flaky": 1})


@pytest.mark.parametrize("options", [["-v"], ["-v", "-n1"], []], ids=str)
def test_a_crash_has_its_test_and_its_stack(project, options):
    if "-n1" in options:
        project.require("xdist")
    project.write("test_a.py", CRASH)
    result = import_text(project, run_pytest(project, *options))
    after = "test_a.py::test_before" if options else None
    assert places(result) == [("crash", "call", "test_a.py::test_crash", after)]
    assert result.incident["signature"] == "v1 crash SIGSEGV: read_null"
    assert result.blamed_thread()["frames"][0]["function"] == "string_at"
    assert (result.status, result.outcomes["test_a.py::test_crash"]) == (1, "crashed")


def test_crashes_outside_a_tests_call(project):
    project.write("test_a.py", "import ctypes\nctypes.string_at(0)")
    result = import_text(project, run_pytest(project, "-v", "test_a.py"))
    assert places(result) == [("crash", "collect", "test_a.py", None)]

    project.write(
        "test_b.py",
        """
        import ctypes, pytest

        @pytest.fixture
        def device():
            yield
            ctypes.string_at(0)

        def test_x(device): pass
        def test_y(): pass
        """,
    )
    result = import_text(project, run_pytest(project, "-v", "test_b.py"))
    assert places(result) == [("crash", "teardown", "test_b.py::test_x", None)]


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_pytest_timeout(project, method):
    project.require("pytest_timeout")
    project.write(
        "test_a.py",
        """
        import pytest, time

        def wait_for_device():
            time.sleep(1000)

        def test_quick(): pass

        @pytest.mark.timeout(2)
        def test_stuck():
            wait_for_device()
        """,
    )
    log = run_pytest(project, "-v", "--tb=short", f"--timeout-method={method}")
    result = import_text(project, log)
    assert places(result) == [("timeout", "call", "test_a.py::test_stuck", "test_a.py::test_quick")]
    assert result.incident["signature"] == "v1 timeout: wait_for_device"
    assert list(result.outcomes.values()) == ["passed", "timed_out"]


def test_unittest(project):
    project.write(
        "test_a.py",
        """
        import unittest

        class TestA(unittest.TestCase):
            def test_doc(self):
                "A docstring."

            def test_error(self):
                raise ValueError("bad value")

            def test_part(self):
                for i in range(2):
                    with self.subTest(i=i):
                        self.assertEqual(i, 0)

            @unittest.skip("why")
            def test_skip(self): pass
        """,
    )
    log = project.spawn(project.python, "-m", "unittest", "-v", "test_a").wait().output
    result = import_text(project, log)
    assert result.outcomes == {
        "test_a.py::TestA::test_doc": "passed",
        "test_a.py::TestA::test_error": "failed",
        "test_a.py::TestA::test_part": "failed",
        "test_a.py::TestA::test_skip": "skipped",
    }
    assert signatures(result)["test_a.py::TestA::test_error"][0].endswith("ValueError: bad value")
    assert result.incidents == []


def test_torchdogs_own_xml(project):
    project.write("test_a.py", CRASH)
    watched = project.run("--label", "arch=gfx1151")
    result = project.run(shutil.copy(watched.folder / "junit.xml", project.path), command="import")
    assert result.outcomes == watched.outcomes
    assert result.json["labels"] == watched.json["labels"]
