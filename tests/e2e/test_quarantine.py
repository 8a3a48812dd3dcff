"""A quarantine file, with no server."""

import ast
import json

import pytest
from harness import ROOT, TORCHDOG

FILE = ["--quarantine", "q.yaml"]
MIXED = """
    import kit, os, pytest, threading
    def test_passes(): kit.note("passes")
    def test_fails():
        kit.note("fails")
        raise RuntimeError(os.environ.get("ERROR", "known"))
    def test_hangs(): threading.Event().wait()
    def test_crashes(): os.abort()
    def test_last(): kit.note("last")
    """
SWITCHED = """
    import kit, os
    def test_sick():
        kit.note("sick")
        assert "MENDED" in os.environ
    def test_well(): pass
    """


def quarantine(project, *words, status=0):
    result = project.torchdog("quarantine", *words, *FILE)
    assert result.status == status
    return result.output


def add(project, *words):
    return quarantine(project, "add", "--reason", "It is broken", *words)


def statuses(project, *folders):
    listed = json.loads(quarantine(project, "list", "--json", *folders))["entries"]
    return {status["entry"]["id"]: status for status in listed}


def noted(project):
    return [note.text for note in project.notes()]


@pytest.mark.parametrize("how", [[], ["--isolate", "*=test"], ["--jobs", "2"]])
def test_skipped_tests_do_not_run(project, how):
    project.write("test_a.py", MIXED)
    names = ["test_fails", "test_a.py::test_hangs", "test_cr*"]
    add(project, *names, "--skip", "--id", "bad", "--link", "https://example.com/7")
    result = project.run(*FILE, *how)

    assert result.status == 0
    assert sorted(noted(project)) == ["last", "passes"]
    assert result.json["counts"] == {"passed": 2, "skipped": 3}
    assert result.tests["test_a.py::test_hangs"]["quarantine"] == {
        "how": "skipped",
        "entry": "bad",
        "reason": "It is broken",
        "link": "https://example.com/7",
    }
    message = result.junit.find(".//testcase[@name='test_fails']/skipped").get("message")
    assert message == "quarantined: It is broken (https://example.com/7)"
    assert "In quarantine: 3 skipped" in result.output


def test_fixtures_outlive_a_skipped_test(project):
    project.write(
        "test_a.py",
        """
        import kit, pytest
        @pytest.fixture(scope="module")
        def shared():
            kit.note("up")
            yield
            kit.note("down")
        @pytest.mark.parametrize("n", range(40))
        def test_it(shared, n): kit.note(str(n))
        """,
    )
    add(project, "test_it[*9]", "--skip")
    assert project.run(*FILE).status == 0
    assert noted(project) == ["up", *(str(n) for n in range(40) if n % 10 != 9), "down"]


def test_muted_tests_keep_their_outcomes_and_stop_nothing(project):
    project.write("test_a.py", MIXED)
    project.write("test_b.py", "import no_such_module")
    add(project, "test_fails", "test_hangs", "test_crashes", "test_b.py")
    limits = ["--stall-timeout", "2s", "--retries", "1", "--max-incidents", "1"]
    result = project.run(*FILE, *limits, "--", "-x")

    assert result.status == 0
    assert noted(project) == ["passes", "fails", "last"]
    assert result.json["counts"] == {"passed": 2, "failed": 1, "error": 1, "hung": 1, "crashed": 1}
    assert result.json["reason"] == "4 tests failed in quarantine"
    assert [incident["quarantine"]["how"] for incident in result.incidents] == ["muted"] * 2
    assert "FAILED test_a.py::test_fails (quarantined)" in result.output
    suite = result.junit.find("testsuite")
    assert [suite.get(count) for count in ("failures", "errors", "skipped")] == ["0", "0", "4"]
    assert suite.find("testcase[@name='test_hangs']//*[@name='outcome']").get("value") == "hung"

    (project.path / "q.yaml").unlink()
    assert project.torchdog("report", result.folder).status == 0


def test_an_entry_covers_only_its_signature_test_scope_and_time(project):
    project.write("test_a.py", MIXED + "\n    def test_same(): raise RuntimeError('known')")
    signature = ["--signature", "v1 failure: RuntimeError: known"]
    add(project, "test_fails", *signature, "--arch", "gfx110X", "--torch", ">=2.11", "--id", "a")

    def run(test="test_fails", arch="gfx1101", torch="2.12.0", **env):
        labels = ["--label", f"arch={arch}", "--label", f"torch={torch}"]
        return project.run(*FILE, *labels, "--", "-k", test, env=env)

    assert run().status == 0
    assert run(ERROR="another").status == 1
    assert run(test="test_same").status == 1
    assert run(arch="gfx942").status == 1
    assert run(torch="2.9.1").status == 1
    quarantine(project, "extend", "a", "--expires", "2020-01-31")
    result = run()
    assert result.status == 1
    assert "1 entry has expired (a)" in result.output
    assert "It ended on 2020-01-31" in quarantine(project, "check", status=1)


def test_a_signature_alone_covers_a_crash_outside_any_test(project):
    project.write("test_a.py", "import atexit, os\ndef test_it(): atexit.register(os.abort)")
    red = project.run()
    assert (red.status, red.incident["test"]) == (1, None)
    assert "unrelated bug" in add(project, "--signature", red.incident["signature"], "--id", "a")
    assert project.run(*FILE).status == 0
    assert statuses(project)["a"]["failures"] == 1


def test_probes_lead_to_release(project):
    project.write("test_a.py", SWITCHED)
    project.write("q.yaml", "# Keep this.\n")
    add(project, "test_sick", "--skip", "--id", "a", "--probe-every", "2", "--release-after", "2")

    def run(**env):
        result = project.run(*FILE, env=env)
        assert result.status == 0
        return result

    def outcome(**env):
        return run(**env).outcomes["test_a.py::test_sick"]

    assert outcome() == "skipped"
    assert {outcome(), outcome()} == {"skipped", "failed"}
    assert {outcome(MENDED="1"), outcome(MENDED="1")} == {"skipped", "passed"}
    assert "No entry is stale" in quarantine(project, "check")
    assert "Released 0 entries" in quarantine(project, "release", "--ready")
    run(MENDED="1")
    assert "1 entry is ready for release (a)" in run(MENDED="1").output
    status = statuses(project)["a"]
    assert (status["runs"], status["passes"], status["failures"]) == (7, 2, 1)
    assert "test_a.py::test_sick" in quarantine(project, "show", "a")

    quarantine(project, "release", "--ready")
    assert (project.path / "q.yaml").read_text() == "# Keep this.\n"
    add(project, "test_sick", "--id", "a")
    assert statuses(project)["a"]["passes"] == 0


def test_run_folders_stand_in_for_history(project):
    project.write("test_a.py", SWITCHED)
    folders = [project.run(env={"MENDED": "1"}).folder for _ in range(2)]
    add(project, "test_sick", "--id", "mended", "--release-after", "2")
    add(project, "test_sikc", "--id", "typo")
    add(project, "test_sick", "--id", "elsewhere", "--os", "windows")

    assert "3 of 3 had no run" in quarantine(project, "check")
    assert not statuses(project, folders[0], folders[0])["mended"]["ready_to_release"]
    stale = json.loads(quarantine(project, "check", "--json", *folders, status=1))["entries"]
    flags = [(s["entry"]["id"], s["ready_to_release"], s["matches_nothing"]) for s in stale]
    assert flags == [("mended", True, False), ("typo", False, True)]


def test_exec_mutes_incidents_but_keeps_its_commands_status(project):
    project.write("test_a.py", MIXED)
    add(project, "test_crashes", "--skip")
    pytest_line = f"{project.python} -m pytest -k test_crashes"

    def status(*options, ending):
        return project.run(*options, "--", "sh", "-c", f"{pytest_line}; {ending}", command="exec")

    assert status(ending="exit 0").status == 1
    muted = status(*FILE, ending="exit 0")
    assert (muted.status, muted.incident["quarantine"]["how"]) == (0, "muted")
    assert status(*FILE, ending="exit 7").status == 7
    pytest_line = f"{project.python} -m pytest -k 'test_crashes or test_last'"
    assert status(*FILE, ending="exit 0").status == 3


def test_an_entry_is_not_ready_while_one_of_its_tests_is_unseen(project):
    project.write("test_a.py", SWITCHED)
    add(project, "test_well", "test_b.py::test_hangs", "--id", "a", "--release-after", "1")
    project.run(*FILE)
    assert (statuses(project)["a"]["passes"], statuses(project)["a"]["ready_to_release"]) == (
        1,
        False,
    )


def test_adding_a_test_again_keeps_its_entry(project):
    add(project, "test_kill", "--skip")
    assert "--id" in quarantine(project, "add", "test_kill", "--reason", "Still", status=2)
    (name,) = statuses(project)
    quarantine(project, "extend", name, "--probe-every", "never")
    entry = statuses(project)[name]["entry"]
    assert (entry["action"], entry["probe_every"]) == ("skip", 0)


def test_edits_at_the_same_time_are_all_kept(project):
    words = [TORCHDOG, "quarantine", "add", *FILE, "--reason=Broken"]
    editors = [project.spawn(*words, f"test_{number}") for number in range(8)]
    assert [editor.wait().status for editor in editors] == [0] * 8
    assert len(statuses(project)) == 8


def test_a_skip_list_skips_what_its_expression_would_deselect(project):
    project.write(
        "test_a.py",
        """
        def test_print(): pass
        def test_printing_twice(): pass
        def test_CONV(): pass
        def test_one(): pass
        def test_two(): pass
        class TestSlow:
            def test_it(self): pass
        """,
    )
    text = """
        open("executed", "w")
        skip_tests = {
            "common": {"a": ["test_print", "test_one" "test_two"]},
            "linux": {"b": {"test_conv", "TestSlow"}},
            "windows": {"a": ["test_two"]},
        }
        """
    project.write("lists/generic.py", text)
    project.write("lists/create_skip_tests.py", "import sys")
    assert "is a comma missing?" in quarantine(project, "import", "lists")
    assert "Added 0 entries" in quarantine(project, "import", "lists")
    assert not (project.path / "executed").exists()

    exported = ast.parse(quarantine(project, "export", "--format", "therock"))
    sections = ast.literal_eval(exported.body[0].value)
    names = [name for key in ("common", "linux") for name in sections[key]["any"]]
    deselecting = project.run("--", "-k", " and ".join(f"not {name}" for name in names))
    skipping = project.run(*FILE)
    passed = {test for test, outcome in skipping.outcomes.items() if outcome == "passed"}
    assert passed == set(deselecting.outcomes) == {"test_a.py::test_one", "test_a.py::test_two"}
    assert "matches 'test_onetest_two'" in quarantine(project, "check", status=1)


def test_the_example_is_valid(project):
    project.write("q.yaml", (ROOT / "configs/quarantine.yaml").read_text())
    assert len(statuses(project)) == 3


def test_mistakes_are_named_and_change_nothing(project):
    project.write("test_a.py", SWITCHED)
    project.write("good.json", '{"test_x (__main__.A)": ["", []]}')
    project.write("cut.json", '{"test_x (__main__.A)": [')
    add(project, "test_sick", "--id", "sick")
    before = (project.path / "q.yaml").read_text()
    for words, complaint in [
        (["lsit"], "Did you mean 'list'?"),
        (["add", "test_x"], "needs a reason"),
        (["add", "test_x", "--reason", "r", "--expires", "soon"], "--expires is 'soon'"),
        (["list", "--arch", "gfx942"], "--arch is for add"),
        (["release"], "--ready"),
        (["release", "sick", "sack"], "no entry 'sack'"),
        (["import", "good.json", "cut.json"], "cut.json: it is not valid JSON"),
        (["list", "--server", "127.0.0.1:1"], "say which quarantine"),
    ]:
        assert complaint in quarantine(project, *words, status=2)
    assert (project.path / "q.yaml").read_text() == before

    project.write("q.yaml", "- tests: test_sick\n  reason: r\n  expires: tomorrow\n")
    result = project.run(*FILE)
    assert (result.status, "q.yaml: line 3: expires" in result.output) == (2, True)
    assert not result.folder.exists()
