"""Since when and where a problem occurs, and what people say of it."""

import random
import time

from histories import Bad, MadeUp, nightly, variant

A, B = "test_a.py::test_a", "test_a.py::test_b"
HANG = Bad("hang", "hipStreamSynchronize")
RESULTS = {".": "passed", "x": HANG, "s": "skipped", "n": "not_run", "f": Bad("failure", "other")}


def nights(story, first=0, test=A, **labels):
    """One run for each letter."""
    return [
        MadeUp(f"nightly-{day}", variant(day, **labels), {test: RESULTS[letter]})
        for day, letter in enumerate(story, first)
    ]


def span(case):
    return [case[point] and case[point]["rocm"] for point in ("last_good", "first_bad", "fixed")]


def test_each_test_and_variant_has_its_own_nightlies_whatever_the_order_of_upload(triage):
    runs = nights("..snfxxs..", 15) + nights("...xxxxxss", 15, arch="gfx1151")
    runs += nights("........xx", 15, test=B, arch="gfx1100")
    random.Random(1).shuffle(runs)
    for started_at, run in enumerate(runs):
        run.started_at = started_at
    triage.store(*runs)

    problem = triage.problem("hang")
    assert {(case["test"], case["line"]["arch"]): span(case) for case in problem["cases"]} == {
        (A, "gfx942"): [nightly(16), nightly(20), nightly(23)],
        (A, "gfx1151"): [nightly(17), nightly(18), None],
        (B, "gfx1100"): [nightly(22), nightly(23), None],
    }
    assert (problem["last_good_rocm"], problem["first_bad_rocm"]) == (nightly(17), nightly(18))
    assert (problem["state"], len(problem["occurrences"])) == ("open", 9)
    shown = triage.ask("problems", problem["id"]).output
    assert f"last good {nightly(17)}, first bad {nightly(18)}" in shown
    assert len(triage.json("problems", problem["id"], "--limit=2")["cases"]) == 2


def test_a_problem_is_fixed_once_it_passes_everywhere(triage):
    triage.store(*nights(".xx."), *nights(".xxx.", arch="gfx1151"), *nights("f", 9))
    problem = triage.problem("hang")
    assert (problem["state"], problem["fixed_rocm"]) == ("fixed", nightly(4))
    assert [p["kind"] for p in triage.json("problems", "--open")["problems"]] == ["failure"]
    assert [p["kind"] for p in triage.json("problems", "--search=HIPSTREAM")["problems"]] == [
        "hang"
    ]
    page = triage.server.get("/api/v1/problems?limit=1")
    rest = triage.server.get(f"/api/v1/problems?cursor={page['next']}")
    assert [p["kind"] for p in page["problems"] + rest["problems"]] == ["failure", "hang"]


def test_an_architecture_with_one_machine_is_not_told_from_that_machine(triage):
    triage.store(*nights("xxx", arch="gfx1151", runner="halo"), *nights("...", runner="mi300"))
    problem = triage.problem()
    assert problem["separated_by"] == ["arch", "runner"]
    assert 'cannot tell "arch is gfx1151" from "runner is halo"' in problem["separation"]
    assert triage.verdicts("nightly-2") == {A: "known"}

    triage.store(*nights("...", 3, arch="gfx1151", runner="second"))
    triage.store(*nights("xx", 6, arch="gfx1151", runner="halo"))
    problem = triage.problem()
    assert (problem["separated_by"], problem["state"]) == (["runner"], "open")
    assert triage.verdicts("nightly-7") == {A: "infrastructure"}


def test_one_test_has_one_history_under_any_folder(triage):
    triage.store(
        *nights("..", test=f"test/{A}"),
        *nights("x", 2, config="default"),
        *nights("x", 3, test=f"test/{A}"),
    )
    problem = triage.problem()
    assert (problem["test_count"], problem["last_good_rocm"]) == (1, nightly(1))
    assert triage.json("compare", "nightly-2", "nightly-3")["changes"] == []


def test_a_hang_at_exit_began_when_runs_stopped_finishing(triage):
    runs = nights("....")
    runs[2].outside = runs[3].outside = HANG
    triage.store(*runs)
    problem = triage.problem()
    assert (problem["tests"], span(problem["cases"][0])) == ([], [nightly(1), nightly(2), None])
    assert triage.verdicts("nightly-2") == {None: "new"}
    assert triage.verdicts("nightly-3") == {None: "known"}


def test_a_file_that_stops_importing_was_good_while_its_tests_passed(project, triage):
    project.write("test_a.py", "import os\nassert os.environ['DAY'] < '2'\ndef test_a(): pass")
    for day in range(3):
        labels = ["--label", f"rocm={nightly(day)}", "--job-url=https://ci.example.com/1"]
        project.run("--server", triage.server.grpc, *labels, env={"DAY": str(day)})
    problem = triage.problem()
    assert (problem["tests"], problem["last_good_rocm"]) == (["test_a.py"], nightly(1))
    assert len(problem["occurrences"]) == 1
    assert problem["trend"][-2:] in ([0, 1], [1, 0])  # Midnight may have passed.
    assert "](https://ci.example.com/1)" in triage.issue(problem)["body"]


def test_a_resolved_problem_that_returns_is_a_regression(triage):
    triage.store(*nights(".xx", 3))
    number = triage.problem()["id"]
    link = "https://github.com/ROCm/TheRock/issues/5565"
    assert triage.ask("mark", number, "--issue", link, "--note=A trap handler").status == 0
    assert triage.ask("mark", number, "--resolve").status == 0
    triage.server.stop()
    triage.server.start()
    problem = triage.problem()
    assert (problem["state"], problem["issue"]) == ("resolved", link)
    assert [note["text"] for note in problem["marks"]["notes"]] == ["A trap handler"]

    old_nightly_again = nights("x", 4)[0]
    old_nightly_again.started_at = int(time.time()) + 60
    triage.store(old_nightly_again, *nights("x", 5))
    assert triage.problem()["state"] == "resolved"
    triage.store(*nights("x", 6))
    assert triage.problem()["state"] == "regression"

    triage.ask("mark", number, "--fixed-in", nightly(21))
    triage.store(*nights("x", 19))
    assert triage.problem()["state"] == "resolved"
    triage.store(*nights("x", 21))
    assert triage.problem()["state"] == "regression"
    triage.ask("mark", number, "--reopen")
    assert triage.problem()["state"] == "open"


def test_a_regression_has_its_own_first_bad_nightly(triage):
    triage.store(*nights(".x."))
    triage.ask("mark", triage.problem()["id"], "--resolve")
    triage.store(*nights("x", 3))
    problem = triage.problem()
    assert (problem["state"], problem["flaky"]) == ("regression", False)
    assert span(problem["cases"][0]) == [nightly(2), nightly(3), None]
    assert problem["cases"][0]["first_seen"]["rocm"] == nightly(1)


def test_many_tests_that_were_fixed_do_not_hide_those_that_fail_now(triage):
    tests = [f"{A}[{number}]" for number in range(120)]
    for day, failing in enumerate([tests[:110], tests[110:]]):
        results = {test: RESULTS["f" if test in failing else "."] for test in tests}
        triage.store(MadeUp(f"nightly-{day}", variant(day), results))
    problem = triage.problem()
    assert (problem["state"], problem["first_bad_rocm"]) == ("open", nightly(1))


def test_wrong_marks_are_refused_and_change_nothing(triage):
    triage.store(*nights("x"))
    number = triage.problem()["id"]
    for words, cause in [
        ([number, "--note=lost", "--issue=javascript:alert(1)"], "http"),
        ([number, "--fixed-in=soon"], "ROCm version"),
        ([number], "--resolve"),
        (["x", "--resolve"], "whole number"),
        ([number + 2**32, "--resolve"], "no problem"),
    ]:
        result = triage.ask("mark", *words)
        assert (result.status, cause in result.output) == (2, True)
    assert triage.problem()["marks"]["notes"] == []
    reader = triage.server.token("read")
    reply = triage.server.request("POST", f"/api/v1/problems/{number}", {"resolved": True}, reader)
    assert reply.status == 403


def test_any_text_stays_text_in_an_issue_of_a_size_that_github_takes(triage):
    odd = "a|b`` @someone <img src=x> [link](http://example.com)"
    error = Bad("failure", f"{odd}\n```\n# heading\n" + "a long line\n" * 20_000 + "```")
    tests = {f"test_a.py::test_a[{odd}{number}]": error for number in range(300)}
    triage.store(MadeUp(odd, variant(1, arch=odd, runner=odd), tests))
    problem = triage.problem()
    assert (len(problem["tests"]), problem["test_count"]) == (300, 300)
    body = triage.issue(problem)["body"]
    assert len(body) < 65_536
    assert f"- ``` test_a.py::test_a[{odd}0] ```" in body
    assert (
        r"| arch=a\|b\`\` `@someone` \<img src=x\> `[link](http://example.com)` os=linux |" in body
    )
    assert body.count("\n````") == 2
    assert triage.ask("problems", problem["id"], "--markdown").output.endswith(body)
