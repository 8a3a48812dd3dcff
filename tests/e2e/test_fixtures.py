"""Fixtures are set up and torn down as often, and in the same order, as under plain pytest."""

from oracle import assert_parity


def fixture(name, scope, then="pass"):
    return (
        f"import kit, pytest\n"
        f"@pytest.fixture(scope={scope!r}, autouse=True)\n"
        f"def {name}():\n"
        f"    kit.note('up {name}')\n"
        f"    yield\n"
        f"    kit.note('down {name}')\n"
        f"    {then}\n"
    )


TESTS = """
def test_a(): kit.note(__name__)
class TestOne:
    def test_b(self): kit.note("b")
    def test_c(self): kit.note("c")
class TestTwo:
    def test_d(self): kit.note("d")
"""


def test_scopes_across_packages_and_nested_conftests(any_project):
    any_project.write("conftest.py", fixture("session", "session") + fixture("each", "function"))
    for package in "one", "one/inner", "two":
        name = package.replace("/", "_")
        any_project.write(f"{package}/__init__.py", "")
        any_project.write(f"{package}/conftest.py", fixture(name, "package"))
        for file in "test_a", "test_b":
            source = fixture("module", "module") + fixture("klass", "class") + TESTS
            any_project.write(f"{package}/{file}.py", source)
    any_project.write("zoo/conftest.py", fixture("folder", "module"))
    any_project.write("zoo/test_loose.py", "import kit" + TESTS)
    _, notes = assert_parity(any_project)
    assert notes.count("up session") == notes.count("down session") == 1
    assert notes.count("up module") == notes.count("down module") == 6


def test_wide_teardown_errors_go_to_the_last_test(any_project):
    any_project.write("conftest.py", fixture("session", "session", then="assert False"))
    any_project.write("one/__init__.py", "")
    any_project.write("one/conftest.py", fixture("package", "package", then="assert False"))
    any_project.write("one/test_a.py", "import kit" + TESTS)
    any_project.write("two/test_b.py", fixture("module", "module", then="assert False") + TESTS)
    any_project.write("two/test_c.py", "import kit" + TESTS)
    any_project.write("two/test_empty.py", "")
    result, _ = assert_parity(any_project)
    assert result.json["counts"] == {"passed": 9, "error": 3}


def test_parametrised_module_fixture_groups_its_tests(any_project):
    any_project.write(
        "test_a.py",
        """
        import kit, pytest

        @pytest.fixture(scope="module", params=["cpu", "gpu"])
        def device(request):
            kit.note(request.param)
            yield
            kit.note("down")

        def test_a(device): pass
        def test_b(device): pass
        """,
    )
    _, notes = assert_parity(any_project)
    assert notes == ["cpu", "down", "gpu", "down"]


def test_workers_do_not_empty_each_others_basetemp(project):
    for name in "ab":
        project.write(
            f"test_{name}.py",
            """
            import kit
            def test_it(tmp_path):
                (tmp_path / "mine").touch()
                kit.meet()
                assert (tmp_path / "mine").exists()
            """,
        )
    running = project.start("--jobs", "2", "--", "--basetemp=base")
    for guest in [project.meet(), project.meet()]:
        guest.release()
    assert running.wait().json["counts"] == {"passed": 2}
