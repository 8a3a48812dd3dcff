"""What the HTTP API says of stored runs."""

from urllib.parse import quote

from test_shared_runs import RUN, join


def pages(server, path, field):
    cursor = ""
    while cursor is not None:
        page = server.get(f"{path}&cursor={cursor}")
        yield page[field]
        cursor = page["next"]


def test_a_problem_has_its_first_bad_nightly_whatever_the_order_of_upload(project, server):
    project.write(
        "test_a.py",
        """
        import os, pytest
        def test_lstm():
            if os.environ["DOES"] == "skip": pytest.skip()
            assert os.environ["DOES"] == "pass", "drifted"
        """,
    )
    nights = [
        ("gfx1201", "10.1.0a20260811", "fail"),
        ("gfx1201", "7.9.0a20260101", "pass"),
        ("gfx1201", "7.15.0a20260721", "fail"),
        ("gfx942", "7.15.0a20260721", "pass"),
        ("gfx1201", "7.14.0a20260601", "skip"),
        ("gfx1201", "7.14.0a20260531", "pass"),
    ]
    for arch, rocm, does in nights:
        labels = [f"--label=arch={arch}", f"--label=rocm={rocm}", f"--label=torch=2.10+rocm{rocm}"]
        join(project, server, "one", *labels, key=rocm, env={"DOES": does}).wait()

    (problem,) = server.get("/api/v1/problems")["problems"]
    expected = {
        "signature": "v1 failure: AssertionError: drifted",
        "kind": "failure",
        "tests": ["test_a.py::test_lstm"],
        "last_good_rocm": "7.14.0a20260531",
        "first_bad_rocm": "7.15.0a20260721",
        "separated_by": ["arch", "rocm"],
        "occurrences": 2,
    }
    assert {key: problem[key] for key in expected} == expected
    history = pages(server, "/api/v1/history?test=test_a.py::test_lstm&limit=4", "results")
    assert [[result["outcome"] for result in page] for page in history] == [
        ["passed", "passed", "skipped", "failed"],
        ["passed", "failed"],
    ]
    variants = server.get("/api/v1/variants")["variants"]
    assert [variant["labels"]["rocm"][:4] for variant in variants[::5]] == ["7.9.", "10.1"]
    runs = pages(server, "/api/v1/runs?limit=2", "runs")
    assert [len(page) for page in runs] == [2, 2, 1]


def test_results_come_in_pages_and_any_text_stays_text(project, server):
    odd = "'); DROP TABLE runs; -- <b>%_ é"
    project.write(
        "pytest.ini",
        "[pytest]\n"
        + "disable_test_id_escaping_and_forfeit_all_rights_to_community_support = True",
    )
    project.write(
        "test_a.py",
        f"""
        import pytest
        @pytest.mark.parametrize("n", [*range(5), {odd!r}, "é" * 9000])
        def test_it(n): assert n != 3
        """,
    )
    for config in "default", "inductor":
        join(project, server, odd, f"--label=config={config}").wait()

    listed = [test for page in pages(server, f"{RUN}/tests?limit=3", "results") for test in page]
    assert len({(test["cell"], test["id"]) for test in listed}) == len(listed) == 14
    assert len(server.get(f"{RUN}/tests?outcome=failed&cell={listed[0]['cell']}")["results"]) == 1
    found = server.get(f"{RUN}/tests?search={quote(odd)}")["results"]
    assert {(test["id"], test["labels"]["runner"]) for test in found} == {
        (f"test_a.py::test_it[{odd}]", odd)
    }
    longest = max((test["id"] for test in listed), key=len)
    assert len(longest.encode()) <= 4096
    assert len(server.get(f"/api/v1/history?test={quote(longest)}")["results"]) == 2
    assert len(server.get(f"{RUN}/sessions")["sessions"]) == 2
    for wrong in "limit=1001", "cursor=x":
        assert server.request("GET", f"{RUN}/tests?{wrong}").status == 400
