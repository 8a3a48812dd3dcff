"""`--launcher pytorch` starts each file as PyTorch does, so that its `__main__` block runs."""

# What PyTorch's run_tests() does when it is given --use-pytest.
MAIN = """
if __name__ == "__main__":
    import os, sys, pytest
    os.environ["SET_BY_MAIN"] = __file__
    sys.argv.remove("--use-pytest")
    status = pytest.main(sys.argv)
    sys.exit(0 if status == 5 else status)
"""
TESTS = """
import os
def test_main_ran(): assert os.path.samefile(os.environ["SET_BY_MAIN"], __file__)
def test_crash(): os.abort()
def test_after(): test_main_ran()
"""


def test_each_file_runs_as_a_script(any_project):
    any_project.write("test_a.py", TESTS + MAIN)
    any_project.write("sub/test_b.py", TESTS + MAIN)
    result = any_project.run(
        "--launcher", "pytorch", "--", "test_a.py", "sub/test_b.py::test_after"
    )
    assert result.outcomes == {
        "test_a.py::test_main_ran": "passed",
        "test_a.py::test_crash": "crashed",
        "test_a.py::test_after": "passed",
        "sub/test_b.py::test_after": "passed",
    }
    assert "test_a.py --use-pytest" in result.incident["command"]


def test_scripts_that_never_reach_pytest(project):
    project.write("test_good.py", TESTS + MAIN)
    project.write("test_leaves.py", "import sys\nsys.exit(0)" + MAIN)
    project.write("test_raises.py", "import absent_module")
    project.write("test_aborts.py", "import os\nos.abort()")
    project.write("test_no_main.py", "def test_it(): assert False")
    result = project.run("--launcher", "pytorch", "--", "-k", "after or test_it")
    assert result.outcomes == {
        "test_aborts.py": "crashed",
        "test_good.py::test_after": "passed",
        "test_leaves.py": "skipped",
        "test_no_main.py": "error",
        "test_raises.py": "error",
    }
    assert "absent_module" in result.tests["test_raises.py"]["attempts"][0]["message"]
