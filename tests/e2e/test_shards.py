"""Shards are disjoint and complete, and `torchdog report` puts them together again."""

import json

import pytest
from harness import Result

TESTS = """
    import kit, pytest
    kit.note(__name__)

    @pytest.mark.parametrize("i", range(10))
    def test_it(i): pass
"""
ALL = sorted(f"test_{name}.py::test_it[{i}]" for name in "abc" for i in range(10))


@pytest.fixture
def suite(project):
    for name in "abc":
        project.write(f"test_{name}.py", TESTS)
    return project


def run_shards(project, *options):
    return [project.run("--shard", f"{i}/3", *options) for i in (1, 2, 3)]


def merge(project, name, *shards):
    done = project.torchdog("report", "--out", name, *(shard.folder for shard in shards))
    return Result(done.status, done.output, project.path / name)


def test_shards_ignore_local_history(suite):
    shards = run_shards(suite)
    assert sorted(test for shard in shards for test in shard.tests) == ALL
    assert all(shard.status == 0 and shard.tests for shard in shards)
    again = suite.run("--shard", "1/3", "--jobs", "2")
    assert again.outcomes == shards[0].outcomes


def test_timings_balance_shards_and_spare_imports(suite):
    timings = {test: 30 if test == "test_a.py::test_it[0]" else 1 for test in ALL}
    del timings["test_c.py::test_it[9]"]
    suite.write("timings.json", json.dumps(timings | {"test_gone.py::test_it": 500}))
    shards = run_shards(suite, "--timings", "timings.json")
    assert sorted(test for shard in shards for test in shard.tests) == ALL
    assert list(shards[0].tests) == ["test_a.py::test_it[0]"]
    notes = suite.notes()
    assert [note.text for note in notes if note.pid == notes[0].pid] == ["test_a"]


def test_a_shard_with_nothing_to_do_is_green(project):
    project.write("test_a.py", "def test_a(): pass")
    shards = run_shards(project)
    assert [shard.status for shard in shards] == [0, 0, 0]
    assert merge(project, "all", *shards).json["counts"] == {"passed": 1}


def test_merging(suite):
    suite.write("test_d.py", "import os\ndef test_it(): os.abort()")
    shards = run_shards(suite)
    merged = merge(suite, "all", *shards, shards[0])
    assert merged.status == 1
    assert merged.json["counts"] == {"passed": 30, "crashed": 1}
    assert len(merged.junit.findall(".//testcase")) == 31
    assert merged.snapshot()["processes"][0]["fault"]["signal"] == "SIGABRT"

    partial = merge(suite, "partial", shards[0], shards[2])
    assert partial.status == 3
    assert "shard 2/3 is missing" in partial.output

    timed = run_shards(suite, "--timings", merged.folder / "results.json")
    assert merge(suite, "timed", *timed).outcomes == merged.outcomes


def test_timings_of_another_suite_get_a_note(project):
    project.write("test_a.py", "def test_a(): pass")
    for name, noted in ("test_a.py", False), ("test/test_a.py", True):
        timings = project.write("t.json", f'{{"{name}::test_a": 1}}')
        assert ("name none of this suite's" in project.run("--timings", timings).output) == noted
