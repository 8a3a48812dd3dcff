"""A matrix is run by standing agents, and people direct it."""

import json
import re
import signal

import pytest
from harness import ROOT, TORCHDOG
from servers import poll

MEETS = """
    import kit
    def test_a(): kit.meet()
    """


def words(text):
    return [line.split() for line in text.splitlines()]


def await_output(running, text):
    poll(lambda: text in running.log.read_text(), running.log.read_text)


def test_a_hang_on_one_architecture_and_version_shows_in_just_that_cell(project, fleet):
    project.write(
        "test_a.py",
        """
        import os, threading, torch
        def test_before(): pass
        def test_sync():
            if os.environ["FAKE_GPUS"] == "gfx1101" and torch.__version__.startswith("2.10."):
                threading.Event().wait()
        def test_after(): pass
        """,
    )
    fleet.give_gpus("gfx942")
    quick = {"stall_timeout": "3s"}
    fleet.launch("old", fleet.with_torch("2.9"), options=quick)
    fleet.launch("new", fleet.with_torch("2.10"), options=quick)
    fleet.launch("radeon", fleet.with_setup(), options=quick, env={"FAKE_GPUS": "gfx1101"})

    result = fleet.submit("night", "--wait", arch=["gfx942", "gfx110X"], torch=["2.9", "2.10"])
    assert result.status == 1
    run = fleet.run("night")
    cells = {
        (cell["labels"]["arch"], cell["labels"]["torch"]): (cell["runners"], cell["counts"])
        for cell in run["cells"]
    }
    assert cells == {
        ("gfx942", "2.9.0+rocm7.1"): (["old"], {"passed": 3}),
        ("gfx942", "2.10.0+rocm7.1"): (["new"], {"passed": 3}),
        ("gfx1101", "2.9.0+rocm7.1"): (["radeon"], {"passed": 3}),
        ("gfx1101", "2.10.0+rocm7.1"): (["radeon"], {"passed": 2, "hung": 1}),
    }
    (incident,) = run["incidents"]
    assert (incident["kind"], incident["test"]) == ("hang", "test_a.py::test_sync")

    lines = words(result.output)
    assert ["SUITE", "ARCH", "TORCH", "ROCM", "STATE", "RUNNERS", "TESTS"] in lines
    assert words("a gfx1101 2.10.0+rocm7.1 7.1 red radeon 2 passed, 1 hung")[0] in lines
    assert "HANG in test_a.py::test_sync (call)" in result.output
    assert "arch=gfx1101 torch=2.10.0+rocm7.1 rocm=7.1, on radeon" in result.output
    assert result.output.endswith("The run night is red: 11 passed, 1 hung\n")
    assert project.torchdog("runs", "night", "--wait").status == 1
    assert json.loads(fleet.command("runs", "night", "--json")) == run
    assert re.search(r"^night +red +\S+ +4/4 +1 +11 passed, 1 hung$", fleet.command("runs"), re.M)
    assert re.search(r"^radeon .* gfx1101 +1 +any +a, b$", fleet.command("runners"), re.M)


def test_excluded_cells_are_not_run_and_included_ones_are(fleet):
    fleet.launch("one", fleet.with_torch("2.9"), fleet.with_torch("2.10"))
    changes = {"exclude": [{"torch": "2.9"}], "include": [{"suite": "b", "torch": "2.9"}]}
    assert fleet.submit("k", "--wait", torch=["2.9", "2.10"], **changes).status == 0
    ran = {(cell["labels"]["suite"], cell["labels"]["torch"]) for cell in fleet.run("k")["cells"]}
    assert ran == {("a", "2.10.0+rocm7.1"), ("b", "2.9.0+rocm7.1")}


def test_runners_share_a_cell(project, fleet):
    for name in "xy":
        project.write(f"both/test_{name}.py", MEETS)
    suites = [{"name": "a", "args": ["both"]}]
    fleet.agent("one", suites=suites)
    fleet.agent("two", suites=suites)
    waiting = fleet.start("k", "--wait", "--json")
    for guest in project.meet(), project.meet():
        guest.release()
    assert waiting.wait().status == 0
    (cell,) = fleet.run("k")["cells"]
    assert (sorted(cell["runners"]), cell["counts"]) == (["one", "two"], {"passed": 2})


def test_a_dry_run_needs_no_server(project):
    result = project.torchdog("submit", "--dry-run", ROOT / "configs/matrix.yaml")
    assert (result.status, result.output.splitlines()[-1]) == (0, "11 cells")
    assert ["canary", "sm_90", "2.10", "-"] in words(result.output)


def test_a_cell_that_nobody_can_serve_says_so_and_expires(fleet):
    result = fleet.submit("k", "--wait", arch="gfx90a", top={"expire": "2s"})
    assert result.status == 3
    assert re.search(r"suite=a arch=gfx90a  waiting: .*runner", result.output)
    assert "The run k is incomplete" in result.output


def test_a_cancelled_run_frees_its_runner(project, fleet):
    project.write("test_a.py", MEETS)
    fleet.launch("one")
    waiting = fleet.start("k", "--wait")
    guest = project.meet()
    fleet.command("cancel", "k")
    guest.await_death()
    assert waiting.wait().status == 3
    assert fleet.submit("next", "--wait", suite="b").status == 0


def test_the_highest_priority_goes_first_and_then_the_oldest(project, fleet):
    project.write("test_a.py", MEETS)
    fleet.submit("sunk", "--priority", "9")
    fleet.submit("usual")
    fleet.submit("urgent", top={"priority": 1})
    assert fleet.command("prioritize", "sunk", "-1") == "The run sunk has priority -1\n"
    fleet.launch("one")
    for key in "urgent", "usual", "sunk":
        guest = project.meet()
        assert fleet.runner("one", "busy")["run"] == key
        guest.release()
    assert len(words(fleet.command("runs", "--limit", "0"))) == 4
    assert fleet.command("runs", "--limit", "2").endswith("which --limit 0 shows\n")


def test_a_drained_runner_takes_nothing_until_that_is_undone(project, fleet):
    project.write("test_a.py", MEETS)
    fleet.launch("one")
    fleet.submit("first")
    guest = project.meet()
    assert fleet.command("drain", "one", "--reason", "new driver").endswith("is draining\n")
    guest.release()
    assert fleet.run("first")["status"] == 0
    fleet.runner("one", "drained")
    assert "new driver" in fleet.command("runners")
    fleet.submit("second", suite="b")
    assert fleet.run("second", lambda run: run["cells"][0]["reason"])["state"] == "waiting"
    fleet.command("drain", "one", "--undo")
    assert fleet.run("second")["status"] == 0


def test_waiting_outlasts_a_restart_of_the_server(fleet, server):
    waiting = fleet.start("k", "--wait")
    await_output(waiting, "Waiting for the run k")
    server.kill()
    await_output(waiting, "trying again")
    fleet.launch("one")
    server.start()
    assert waiting.wait().status == 0


def test_waiting_ends_when_the_server_stays_away(fleet, server):
    server.kill()
    result = fleet.submit("k", "--wait", "--server-timeout", "0.2s")
    assert result.status == 3
    assert "torchdog: cannot reach the server" in result.output


def test_ctrl_c_leaves_the_run_going(project, fleet):
    project.write("matrix.yaml", "matrix: {suite: a}")
    waiting = project.spawn(TORCHDOG, "submit", "matrix.yaml", "--wait")
    await_output(waiting, "Waiting for the run")
    waiting.process.send_signal(signal.SIGINT)
    result = waiting.wait()
    key = re.search(r"The run goes on; to end it: torchdog cancel (\S+)", result.output)[1]
    assert (result.status, fleet.run(key, bool)["state"]) == (3, "waiting")


@pytest.mark.parametrize("version", ["2.9; touch x", "$(touch x)", "--index-url=x"])
def test_a_version_that_is_not_one_is_refused(fleet, server, version):
    result = fleet.start("k", torch=version).wait()
    assert result.status == 2
    assert "matrix-k.yaml: line 1: torch is" in result.output
    body = {"key": "k", "cells": [{"wanted": {"suite": "a", "torch": version}}]}
    assert server.request("POST", "/api/v1/runs", body).status == 400


def test_what_does_not_exist_is_wrong_usage(project, fleet):
    for command in ["runs", "x"], ["cancel", "x"], ["drain", "x"], ["prioritize", "x", "high"]:
        assert project.torchdog(*command).status == 2
