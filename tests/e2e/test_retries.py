"""Second attempts, and the limits that keep a broken suite from running all night."""

import pytest


def attempts(result, name):
    return [attempt["outcome"] for attempt in result.tests[f"test_a.py::{name}"]["attempts"]]


def test_a_retry_runs_alone_in_a_fresh_worker(project):
    project.write(
        "test_a.py",
        """
        import kit

        def test_before(): kit.note("before")
        def test_flaky():
            kit.note("flaky")
            print("first evidence")
            assert not kit.first_time("flaky")
        def test_after(): kit.note("after")
        """,
    )
    # Not through `run`, which turns retries off.
    done = project.torchdog("run", "--python", project.python, "--out", "out")
    done.folder = project.path / "out"
    assert (done.status, done.json["counts"]) == (0, {"passed": 2, "flaky": 1})
    assert attempts(done, "test_flaky") == ["failed", "passed"]
    assert "first evidence" in done.tests["test_a.py::test_flaky"]["attempts"][0]["output"]
    assert "first evidence" in done.junit.findtext(".//flakyFailure/system-out")
    assert done.junit.find(".//failure") is None
    notes = project.notes()
    retry = [note for note in notes if note.text == "flaky"][1]
    assert [note for note in notes if note.pid == retry.pid] == [retry]


def test_a_steady_failure_uses_up_its_retries(project):
    project.write(
        "test_a.py",
        """
        import kit, pytest

        def test_always(): assert False
        def test_then_skips():
            assert not kit.first_time("skips"), "at first"
            pytest.skip()
        """,
    )
    result = project.run("--retries", "2")
    assert attempts(result, "test_always") == ["failed"] * 3
    assert (result.status, result.json["counts"]) == (1, {"failed": 2})


@pytest.mark.parametrize(("options", "status"), [((), 1), (("--allow-flaky-incidents",), 0)])
def test_a_crash_that_passes_on_retry_stays_red(project, options, status):
    project.write("test_a.py", "import os, kit\ndef test_it(): kit.first_time('a') and os.abort()")
    result = project.run("--retries", "1", *options)
    assert attempts(result, "test_it") == ["crashed", "passed"]
    assert (result.status, result.json["counts"]) == (status, {"flaky": 1})
    assert result.incident["kind"] == "crash"
    assert len(result.junit.findall(".//failure")) == status


def test_a_hang_that_passes_on_retry_stays_red(project):
    project.write(
        "test_a.py",
        "import kit\ndef test_it(): kit.first_time('a') and kit.native.kit_lock_twice()",
    )
    result = project.run("--retries", "1", "--stall-timeout", "2s")
    assert attempts(result, "test_it") == ["hung", "passed"]
    assert (result.status, result.json["counts"]) == (1, {"flaky": 1})


def test_a_failed_import_is_retried(project):
    project.write("test_a.py", "import kit\nassert not kit.first_time('a')\ndef test_it(): pass")
    project.write("test_b.py", "assert False")
    result = project.run("--retries", "1")
    assert result.outcomes == {
        "test_a.py": "flaky",
        "test_a.py::test_it": "passed",
        "test_b.py": "error",
    }


def test_x_stops_only_for_a_failure_that_survives_its_retry(project):
    project.write(
        "test_a.py",
        """
        import kit
        def test_flaky(): assert not kit.first_time("a")
        def test_broken(): assert False
        def test_never(): pass
        """,
    )
    result = project.run("--retries", "1", "--", "-x")
    assert list(result.outcomes.values()) == ["flaky", "failed", "not_run"]


CRASHES = """
    import kit, pytest

    @pytest.mark.parametrize("i", range(5))
    def test_it(i): kit.native.kit_write_to(None)
    def test_other(): assert not kit.first_time("other")
"""


def test_a_cause_seen_three_times_is_not_retried(project):
    project.write("test_a.py", CRASHES)
    result = project.run("--retries", "1")
    assert result.json["counts"] == {"crashed": 5, "flaky": 1}
    assert [len(attempts(result, f"test_it[{i}]")) for i in (2, 3, 4)] == [1, 1, 1]


def test_max_incidents_ends_the_run(project):
    project.write("test_a.py", CRASHES)
    result = project.run("--max-incidents", "2")
    assert (result.status, result.json["counts"]) == (1, {"crashed": 2, "not_run": 4})
    assert "--max-incidents" in result.json["reason"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_repeated_deaths_at_start_up_end_the_run(project, jobs):
    project.write("conftest.py", "import os\nos.write(2, b'no driver\\n')\nos._exit(9)")
    project.write("test_a.py", "def test_it(): pass")
    result = project.run("--jobs", jobs)
    assert result.status == 3
    assert {incident["phase"] for incident in result.incidents} == {"startup"}
    assert 3 <= len(result.incidents) < 3 + jobs
    assert "no driver" in result.json["reason"]


def test_one_death_at_start_up_loses_no_test(project):
    project.write("conftest.py", "import os, kit\nkit.first_time('a') and os.abort()")
    project.write("test_a.py", "def test_it(): pass")
    result = project.run()
    assert (result.status, result.json["counts"]) == (1, {"passed": 1})
    assert (result.incident["phase"], result.incident["test"]) == ("startup", None)
    assert "<module>" in [frame["function"] for frame in result.blamed_thread()["frames"]]
