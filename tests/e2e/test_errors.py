"""Each mistake, and each fault of the machine, gets one clear message and the right status."""

import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import TORCHDOG, Project, functions


@pytest.fixture
def suite(project):
    project.write("test_a.py", "def test_a(): pass")
    return project


def complaint(result):
    """The one message, after which nothing is printed."""
    lines = result.output.splitlines()
    messages = [line for line in lines if line.startswith("torchdog: ") and " os=" not in line]
    assert messages == lines[-1:]
    assert "Traceback" not in result.output
    return result.status, messages[0]


def assert_complains(result, status, *words):
    actual, message = complaint(result)
    assert actual == status
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--stal-timeout", "5s"], ["--stal-timeout", "--stall-timeout"]),
        (["-k", "a"], ["-k", "after '--'"]),
        (["--jobs", "0"], ["--jobs", "'0'"]),
        (["--jobs"], ["--jobs"]),
        (["--deadline", "soon"], ["--deadline", "'soon'"]),
        (["--shard", "0/2"], ["--shard", "I/N"]),
        (["--config", "absent.yaml"], ["absent.yaml", "No such file"]),
        (["--timings", "test_a.py"], ["test_a.py", "parse error"]),
        (["--python", "/absent/python"], ["/absent/python", "does not exist"]),
        (["--", "--no-such-flag"], ["--no-such-flag"]),
        (["--", "test_absent.py"], ["test_absent.py", "not found"]),
        (["--", "test_a.py::test_absent"], ["test_absent", "not found"]),
        (["--", "-k", "a and"], ["-k", "a and"]),
        (["--", "--pdb"], ["--pdb"]),
        (["--", "--collect-only"], ["--collect-only"]),
        (["--", "--help"], ["--help"]),
        (["--", "--version"], ["--version"]),
        (["--", "--fixtures"], ["--fixtures"]),
        (["--", "--markers"], ["--markers"]),
    ],
    ids=lambda value: value[-1],
)
def test_wrong_usage(suite, args, words):
    assert_complains(suite.run(*args), 2, *words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("jobs: 2\nstall_timout: 5s", ["line 2", "stall_timout", "stall_timeout"]),
        ("jobs: many", ["line 1", "'many'"]),
        ("isolation: [{match: a, proces: file}]", ["proces", "process"]),
        ("jobs: [", ["line"]),
    ],
)
def test_wrong_configuration(suite, text, words):
    suite.write("torchdog.yaml", text)
    assert_complains(suite.run("--config", "torchdog.yaml"), 2, "torchdog.yaml", *words)


def test_wrong_variable(suite):
    assert_complains(suite.run(env={"TORCHDOG_JOBS": "many"}), 2, "TORCHDOG_JOBS", "'many'")


def test_flags_beat_variables_which_beat_the_file(suite):
    suite.write("torchdog.yaml", "out: file\nlabels: {a: file, b: file, c: file}")
    env = {"TORCHDOG_CONFIG": "torchdog.yaml", "TORCHDOG_LABEL": "a=variable,b=variable"}
    labels = suite.run("--label", "a=flag", env=env | {"TORCHDOG_OUT": "variable"}).json["labels"]
    assert [labels[key] for key in "abc"] == ["flag", "variable", "file"]
    suite.torchdog("run", "--python", suite.python, env=env | {"TORCHDOG_OUT": "variable"})
    assert [(suite.path / name).exists() for name in ("variable", "file")] == [True, False]


def test_no_usable_interpreter(suite):
    assert_complains(suite.torchdog("run", env={"PATH": "/absent"}), 3, "no python", "--python")
    assert_complains(suite.run("--python", "/bin/true"), 3, "not a working Python")
    bare = suite.write("bare", f'#!/bin/sh\nexec {suite.python} -I -S "$@"')
    bare.chmod(0o755)
    assert_complains(suite.run("--python", bare), 3, "has no pytest", "pip install")


@pytest.mark.parametrize("args", [["-k", "absent"], ["--ignore=test_a.py"]])
def test_no_tests(suite, args):
    result = suite.run("--", *args)
    assert_complains(result, 3, "no tests")
    assert result.junit.find(".//error") is not None


def test_a_conftest_that_cannot_be_imported(suite):
    suite.write("conftest.py", "import absent_module")
    result = suite.run()
    assert (result.status, result.incidents) == (3, [])
    assert "absent_module" in result.json["reason"]


@pytest.mark.parametrize(
    ("hook", "body", "status"),
    [
        ("pytest_configure", "raise pytest.UsageError('wrong device')", 2),
        ("pytest_collection_modifyitems", "raise pytest.UsageError('wrong device')", 2),
        ("pytest_sessionstart", "pytest.exit('wrong device')", 3),
        ("pytest_configure", "raise KeyError('wrong device')", 3),
        ("pytest_collection_modifyitems", "raise KeyError('wrong device')", 3),
    ],
)
def test_a_hook_that_gives_up(suite, hook, body, status):
    suite.write("conftest.py", f"import pytest\ndef {hook}(): {body}")
    result = suite.run()
    assert (result.status, result.incidents) == (status, [])
    assert "wrong device" in result.json["reason"]


def test_unwritable_run_folder(suite):
    assert_complains(suite.run("--out", "test_a.py/out"), 3, "test_a.py/out", "Not a directory")


def test_a_disk_that_fills_up(project):
    project.write(
        "test_a.py",
        """
        import pytest
        @pytest.mark.parametrize("i", range(100))
        def test_it(i): raise ValueError("x" * 10_000)
        """,
    )
    # A limit on file size fails a write as a full disk does, and needs no privilege.
    limit = (300_000, 300_000)
    result = project.run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    assert_complains(result, 3, "cannot write", "journal.pb", "File too large")
    assert project.survivors() == []
    assert project.torchdog("report", result.folder).status == 3
    assert result.json["counts"]["failed"] > 0


@pytest.fixture
def public_project(project, library):
    """A project that any user can reach, with a copy of torchdog."""
    with tempfile.TemporaryDirectory() as name:
        path = Path(name)
        path.chmod(0o777)
        shutil.copy(TORCHDOG, path / "torchdog")
        public = Project(path, project.python, shutil.copy(library, path))
        yield public
        public.close()


def test_an_ordinary_user(public_project):
    project = public_project
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    try:
        subprocess.run([project.python, "-c", "import pytest"], cwd="/", check=True, **user)
    except (PermissionError, subprocess.CalledProcessError):
        pytest.skip(f"only root can run {project.python}")
    project.write(
        "test_a.py",
        """
        import os, kit
        def test_hang(): kit.native.kit_lock_twice()
        def test_crash(): kit.native.kit_write_to(None)
        def test_close(): os.closerange(3, 1024)
        def test_user(): assert os.geteuid() != 0
        """,
    )
    run = ["./torchdog", "run", "--python", project.python, "--retries=0", "--stall-timeout=2s"]
    result = project.spawn(*run, "--out", "out", folder=project.path / "out", **user).wait()
    assert list(result.outcomes.values()) == ["hung", "crashed", "passed", "passed"]
    hang, crash = (set(functions(result.blamed_thread(it))) for it in result.incidents)
    assert {"kit_lock_twice", "test_hang"} <= hang
    assert {"kit_write_to", "test_crash"} <= crash

    (project.path / "locked").mkdir(0o555)
    refused = project.spawn(*run, "--out", "locked", **user).wait()
    assert_complains(refused, 3, "locked", "Permission denied")
