"""Arguments, ini files and hooks choose the same tests as under plain pytest."""

import pytest
from oracle import assert_parity

SUITE = """
    import kit, pytest

    @pytest.fixture(autouse=True)
    def note(request): kit.note(ascii(request.node.nodeid))

    def test_plain(): pass
    @pytest.mark.slow
    def test_slow(): pass
    @pytest.mark.parametrize("x", ["a b", "c::d", "e[f]", "g/h", "é", "\\t\\n", "", "\\\\t", "<&>"])
    def test_odd(x): pass
    class TestOuter:
        def test_a(self): pass
        class TestInner:
            @pytest.mark.parametrize("x", [1, 2])
            def test_b(self, x): pass
"""


@pytest.fixture
def suite(any_project):
    any_project.write("pytest.ini", "[pytest]\nmarkers = slow")
    for name in "test_a.py", "test_é b.py", "sub/test_c.py":
        any_project.write(name, SUITE)
    return any_project


def test_expressions_and_exclusions(suite):
    args = ["-k", "odd or slow or Inner", "-m", "not slow", "--ignore=sub"]
    result, _ = assert_parity(suite, *args, "--deselect", "test_a.py::TestOuter")
    assert len(result.tests) == 20


def test_node_ids(suite):
    result, _ = assert_parity(
        suite,
        "test_a.py::test_slow",
        "test_a.py::test_plain",
        "test_a.py::test_odd[c::d]",
        "test_a.py::test_odd[e[f]]",
        "test_a.py::test_odd[a b]",
        "test_a.py::TestOuter::TestInner",
        "test_é b.py::TestOuter::TestInner::test_b[2]",
        "test_é b.py::test_odd",
        "sub",
    )
    assert len(result.tests) == 31


def test_ini_file_and_hooks(any_project):
    any_project.write(
        "pytest.ini",
        """
        [pytest]
        testpaths = checks
        python_files = check_*.py
        python_functions = check_*
        xfail_strict = true
        filterwarnings = error
        addopts = --level 2 --import-mode=importlib --strict-markers
        """,
    )
    any_project.write(
        "conftest.py",
        """
        import pytest

        collect_ignore_glob = ["*_ignored.py"]

        def pytest_addoption(parser): parser.addoption("--level", type=int)
        def pytest_generate_tests(metafunc):
            if "level" in metafunc.fixturenames:
                metafunc.parametrize("level", range(metafunc.config.option.level))
        def pytest_collection_modifyitems(items):
            items[:] = [item for item in reversed(items) if "dropped" not in item.name]
            for item in items:
                if "gpu" in item.name: item.add_marker(pytest.mark.skip)
        def pytest_runtest_setup(item):
            if "vetoed" in item.name: pytest.skip()

        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport(item):
            report = (yield).get_result()
            if "forgiven" in item.name: report.outcome = "passed"
        """,
    )
    any_project.write(
        "checks/check_a.py",
        """
        import warnings
        import kit, pytest

        def check_levels(level): kit.note(level)
        def check_dropped(): pass
        def check_gpu(): pass
        def check_vetoed(): pass
        def check_forgiven(): assert False
        def check_warns(): warnings.warn("old")
        @pytest.mark.xfail
        def check_strict(): pass
        """,
    )
    any_project.write("checks/check_warns.py", "import warnings; warnings.warn('at import')")
    any_project.write("checks/check_ignored.py", "assert False")
    any_project.write("check_outside.py", "assert False")
    _, notes = assert_parity(any_project)
    assert notes == ["1", "0"]


def test_last_failed(any_project):
    any_project.write("test_a.py", "def test_a(): pass\ndef test_b(): assert False")
    any_project.write("test_b.py", "def test_c(): pass")
    any_project.write("test_c.py", "def test_d(): assert False\ndef test_e(): pass")
    any_project.run()
    result, _ = assert_parity(any_project, "--lf")
    assert list(result.tests) == ["test_a.py::test_b", "test_c.py::test_d"]


def test_ids_are_relative_to_the_rootdir(project):
    project.write("sub/test_a.py", "def test_a(): pass")
    result = project.run("--", "test_a.py::test_a", cwd=project.path / "sub")
    assert result.outcomes == {"sub/test_a.py::test_a": "passed"}


def test_pyargs(project):
    project.write("package/__init__.py", "")
    project.write("package/test_a.py", "def test_a(): pass\ndef test_b(): pass")
    project.write("package/test_b.py", "def test_c(): pass")
    result, _ = assert_parity(project, "--pyargs", "package.test_a::test_b", "package.test_b")
    assert len(result.tests) == 2


def test_a_worker_imports_only_the_files_it_runs(any_project):
    for name in "abc":
        any_project.write(
            f"test_{name}.py",
            f"""
            import kit
            kit.note("import {name}")
            def test_it(): kit.note("run {name}")
            """,
        )
    assert any_project.run("--jobs", "2").status == 0
    notes = any_project.notes()
    assert len(notes) == 6
    for name in "abc":
        assert len({note.pid for note in notes if note.text.endswith(name)}) == 1
