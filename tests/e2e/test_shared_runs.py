"""`torchdog run --server --run` on several machines."""

import json
import signal
from collections import Counter

import fake_gpus
import pytest
from servers import poll

RUN = "/api/v1/runs/key"
NOTED = """
    import kit, pytest
    @pytest.mark.parametrize("n", range({count}))
    def test_it(n, request):
        kit.note(request.node.nodeid)
    """
GATE = """
    import kit, pytest
    def test_gate():
        if kit.first_time("gate"):
            kit.meet()
    @pytest.mark.parametrize("n", range(6))
    def test_after(n, request):
        kit.note(request.node.nodeid)
    """


def join(project, server, runner, *args, key="key", **options):
    words = ["--server", server.grpc, "--run", key, "--label", f"runner={runner}"]
    return project.start(*words, *args, **options)


def noted(project):
    return [note.text for note in project.notes()]


def runners_by_test(server):
    results = server.get(f"{RUN}/tests?limit=1000")["results"]
    return {result["id"]: result["labels"].get("runner") for result in results}


def test_machines_share_the_files_and_all_get_the_verdict(project, server):
    for name in "ab":
        project.write(f"test_{name}.py", "import kit\ndef test_it(): kit.meet()")
    project.write("test_c.py", NOTED.format(count=30) + "\n    def test_bad(): assert 1 == 2")
    first, second = join(project, server, "one"), join(project, server, "two")
    # Neither file can end until both have begun.
    for guest in project.meet(), project.meet():
        guest.release()
    results = first.wait(), second.wait()

    assert [result.status for result in results] == [1, 1]
    assert set(Counter(noted(project)).values()) == {1}
    assert not results[0].outcomes.keys() & results[1].outcomes.keys()
    assert all("The whole run key: 32 passed, 1 failed" in result.output for result in results)
    run = server.get(RUN)
    assert (run["state"], run["status"]) == ("finished", 1)
    assert run["counts"] == {"passed": 32, "failed": 1}
    assert run["cells"][0]["runners"] == ["one", "two"]

    merged = project.torchdog("report", "--out", "all", *(result.folder for result in results))
    assert merged.status == 1
    assert json.loads((project.path / "all/results.json").read_text())["counts"] == run["counts"]
    assert project.torchdog("report", results[0].folder).status == 1


@pytest.mark.parametrize("launcher", ["pytest", "pytorch"])
def test_a_late_machine_takes_the_tests_behind_a_slow_one(project, server, launcher):
    main = "\n    if __name__ == '__main__':\n        import sys; sys.argv.remove('--use-pytest')"
    project.write("test_a.py", GATE + main + "; sys.exit(pytest.main(sys.argv))")
    first = join(project, server, "one", "--launcher", launcher)
    gate = project.meet()
    second = join(project, server, "two", "--launcher", launcher)
    server.until(RUN, lambda run: run["counts"].get("passed", 0) > 0)
    gate.release()

    assert (first.wait().status, second.wait().status) == (0, 0)
    assert sorted(noted(project)) == [f"test_a.py::test_after[{n}]" for n in range(6)]
    assert runners_by_test(server)["test_a.py::test_after[5]"] == "two"
    assert server.get(RUN)["counts"] == {"passed": 7}


def test_other_labels_make_another_pool_of_the_same_run(project, server):
    project.write("test_a.py", NOTED.format(count=2))
    for torch in "2.10.0+rocm10.1.0", "2.9.0+rocm7.9.0", "2.10.0+rocm7.14.0":
        assert join(project, server, "one", "--label", f"torch={torch}").wait().status == 0
    run = server.get(RUN)
    assert run["counts"] == {"passed": 6}
    in_order = ["2.9.0+rocm7.9.0", "2.10.0+rocm7.14.0", "2.10.0+rocm10.1.0"]
    assert [cell["labels"]["torch"] for cell in run["cells"]] == in_order


def test_a_rerun_of_one_shard_does_all_that_is_left_and_a_finished_run_is_not_run(project, server):
    project.write("test_a.py", GATE + "\n    def test_bad(): assert False")
    cancelled = join(project, server, "one", "--shard", "1/3")
    project.meet()
    cancelled.process.terminate()
    assert cancelled.wait().status == 3
    assert server.get(RUN)["state"] == "waiting"

    assert join(project, server, "two", "--shard", "2/3").wait().status == 1
    assert len(noted(project)) == 6
    again = join(project, server, "three", "--shard", "3/3").wait()
    assert (again.status, again.outcomes, noted(project)) == (1, {}, [])
    assert "FAILED test_a.py::test_bad on two" in again.output


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_the_work_of_a_dead_or_silent_machine_goes_to_another(project, server, how):
    project.write("test_a.py", GATE)
    lost = join(project, server, "one")
    project.meet()
    server.until(RUN, lambda run: run["counts"] == {"not_run": 7})
    lost.process.send_signal(how)

    assert join(project, server, "two").wait().status == 0
    run = server.get(RUN)
    assert run["counts"] == {"passed": 7}
    (incident,) = run["incidents"]
    assert (incident["kind"], incident["labels"]["runner"]) == ("infra", "one")


def test_a_machine_that_comes_back_adds_its_attempts_but_no_tests(project, server):
    project.write("test_a.py", GATE)
    silent = join(project, server, "one")
    gate = project.meet()
    server.until(RUN, lambda run: run["counts"] == {"not_run": 7})
    silent.process.send_signal(signal.SIGSTOP)
    assert join(project, server, "two").wait().status == 0
    silent.process.send_signal(signal.SIGCONT)
    gate.release()

    assert silent.wait().status == 0
    run = server.get(RUN)
    assert (run["counts"], run["incidents"]) == ({"passed": 7}, [])
    route = f"/api/v1/cells/{run['cells'][0]['id']}/attempts?test=test_a.py::test_gate"
    assert [attempt["runner"] for attempt in server.get(route)["attempts"]] == ["two", "one"]


KILLER = """
    import os, signal
    def test_before(): pass
    def test_killer():
        supervisor = int(open(f"/proc/{os.getppid()}/stat").read().rpartition(") ")[2].split()[1])
        helpers = open(f"/proc/{supervisor}/task/{supervisor}/children").read().split()
        for pid in [*(map(int, helpers) if os.environ["WHOLE_MACHINE"] else []), supervisor]:
            if pid != os.getppid():
                os.kill(pid, signal.SIGKILL)
        signal.pause()
    def test_after(): pass
    """


@pytest.mark.parametrize("whole_machine", ["", "yes"])
def test_a_test_that_takes_two_runners_down_is_not_handed_out_again(project, server, whole_machine):
    project.write("test_a.py", KILLER)
    project.env["WHOLE_MACHINE"] = whole_machine
    statuses = [join(project, server, name).wait().status for name in ("one", "two", "three")]
    assert statuses == [-9, -9, 1]
    run = server.get(RUN)
    assert run["counts"] == {"passed": 2, "crashed": 1}
    (crash,) = (incident for incident in run["incidents"] if incident["kind"] == "crash")
    assert crash["test"] == "test_a.py::test_killer"
    assert "took two runners down" in crash["reason"]


@pytest.mark.parametrize(
    ("args", "env", "difference"),
    [
        (["test_a.py"], {}, "of the files: it lacks test_b.py"),
        (["-k", "not after"], {}, "in -k, -m and the test ids: it has 'after' and 1 more"),
        ([], {"MORE": "1"}, "in test_a.py: it has test_a.py::test_more"),
    ],
)
def test_a_machine_with_other_tests_is_refused(project, server, args, env, difference):
    more = "\n    import os\n    if os.environ.get('MORE'):\n        def test_more(): pass"
    project.write("test_a.py", GATE + more)
    project.write("test_b.py", "")
    first = join(project, server, "one")
    gate = project.meet()
    refused = join(project, server, "two", "--", *args, env=env).wait()
    assert refused.status == 2
    assert (
        f"collected different tests from one, which shares the run ({difference})" in refused.output
    )
    gate.release()
    assert first.wait().status == 0
    assert server.get(RUN)["counts"] == {"passed": 7}


def test_hangs_retries_and_import_errors_reach_the_server_whole(project, server):
    project.write("test_broken.py", "import no_such_module")
    project.write("test_skipped.py", "import pytest; pytest.skip('no', allow_module_level=True)")
    if pytest.version_tuple >= (8,):  # Before that, it ends the whole collection.
        project.write("folder/conftest.py", "raise ValueError('conftest')")
    project.write("folder/test_hidden.py", "def test_it(): pass")
    project.write(
        "test_a.py",
        """
        import kit, pytest, threading
        def test_flaky(): assert not kit.first_time("flaky"), "only once"
        def wait_for_ever(): threading.Event().wait()
        def test_hang():
            if kit.first_time("hang"): wait_for_ever()
        def test_skip(): pytest.skip("needs two GPUs")
        """,
    )
    result = join(project, server, "one", "--retries=1", "--jobs=2", "--stall-timeout=2s").wait()
    run = server.get(RUN)
    assert run["status"] == result.status
    assert run["counts"] == result.json["counts"]
    stored = {test["id"]: test for test in server.get(f"{RUN}/tests")["results"]}
    assert {name: test["outcome"] for name, test in stored.items()} == result.outcomes
    assert stored["test_a.py::test_skip"]["message"] == "needs two GPUs"

    (incident,) = run["incidents"]
    for field in "kind", "phase", "test", "after_test", "signature":
        assert incident[field] == result.incident[field]
    assert server.get(incident["snapshot"]) == result.snapshot()
    route = f"/api/v1/cells/{incident['cell']}/attempts?test=test_a.py::test_flaky"
    failure, retry = server.get(route)["attempts"]
    assert (failure["outcome"], retry["outcome"]) == ("failed", "passed")
    assert failure["details"] == result.tests["test_a.py::test_flaky"]["attempts"][0]["details"]
    environment = server.get(f"/api/v1/sessions/{incident['session']}")["environment"]
    assert environment == result.json["environment"]


def test_x_stops_every_machine(project, server):
    project.write("test_a.py", GATE)
    project.write("test_b.py", "def test_bad(): assert False")
    first = join(project, server, "one", "--", "-x")
    gate = project.meet()
    second = join(project, server, "two", "--", "-x")
    server.until(RUN, lambda run: run["counts"].get("failed"))
    gate.release()
    assert (first.wait().status, second.wait().status) == (1, 1)
    assert "-x or --maxfail" in server.get(RUN)["reason"]


def test_cancelling_cuts_a_member_off(project, server):
    project.write("test_a.py", GATE)
    running = join(project, server, "one")
    project.meet()
    server.post(f"{RUN}/cancel")
    result = running.wait()
    assert (result.status, result.json["reason"]) == (3, "the run was cancelled on the server")
    assert server.get(RUN)["status"] == 3


@pytest.mark.parametrize("breaks", ["kit.first_time('x')", "True"])
def test_after_a_gpu_breaks_its_test_gets_one_more_machine(project, server, breaks):
    fake_gpus.amd(project, "gfx1151")
    project.write(
        "test_a.py",
        f"""
        import gpus, kit
        def test_culprit():
            if {breaks}:
                gpus.break_mine("fault")
                kit.native.hipDeviceSynchronize()
        def test_after(): pass
        """,
    )
    statuses = []
    for runner in "one", "two", "three":
        statuses.append(join(project, server, runner, "--stall-timeout=2s").wait().status)
        (project.path / "gpu0").unlink(missing_ok=True)
    if breaks == "True":
        assert (statuses, server.get(RUN)["counts"]) == ([3, 3, 1], {"crashed": 1, "passed": 1})
    else:
        assert (statuses, server.get(RUN)["counts"]) == ([3, 0, 0], {"passed": 2})


def test_an_import_that_was_cut_off_is_made_up_for(project, server):
    project.write(
        "test_a.py", "import kit\nif kit.first_time('x'): kit.meet()\ndef test_it(): pass"
    )
    cancelled = join(project, server, "one")
    project.meet()
    cancelled.process.terminate()
    assert cancelled.wait().outcomes == {"test_a.py": "not_run"}
    assert join(project, server, "two").wait().status == 0
    assert runners_by_test(server) == {"test_a.py::test_it": "two"}


def test_a_file_is_cleared_when_a_machine_that_it_was_blamed_for_imports_it(project, server):
    project.write("test_a.py", "import kit\nkit.meet()\ndef test_it(): pass")
    members, guests = [], []
    for runner in "one", "two", "three":
        members.append(join(project, server, runner))
        guests.append(project.meet())
        members[-1].process.send_signal(signal.SIGSTOP)
        run = server.until(RUN, lambda run: len(run["incidents"]) == len(members))
        if run["counts"] == {"crashed": 1}:
            break
    assert run["counts"] == {"crashed": 1}
    members[-1].process.send_signal(signal.SIGCONT)
    guests[-1].release()
    run = server.until(RUN, lambda run: "crashed" not in run["counts"])
    assert {incident["kind"] for incident in run["incidents"]} == {"infra"}


@pytest.mark.parametrize(("command", "status"), [("true", 0), ("false", 1)])
def test_a_command_under_the_same_key_counts_but_stands_for_no_tests(
    project, server, command, status
):
    project.write("test_a.py", NOTED.format(count=1))
    words = ["--python", project.python, "--server", server.grpc, "--run", "key", "--", command]
    project.run(*words, command="exec")
    assert join(project, server, "one").wait().status == status
    assert (len(noted(project)), len(server.get(RUN)["cells"])) == (1, 1)


def test_the_longest_files_go_first_by_pytorchs_times_and_then_by_history(project, server):
    for name in "a", "b", "nn/test_c":
        path = f"test/{name}.py" if "/" in name else f"test/test_{name}.py"
        nap = 0.5 * (name == "a")
        project.write(
            path, f"import kit, time\ndef test_it(): kit.note({name!r}); time.sleep({nap})"
        )
    times = {"mi300": {"default": {"test_a": 1, "test_b": 50, "nn/test_c": 900}}}
    project.write("times.json", json.dumps(times))
    seeded = ["--test-times", "times.json", "--label", "torch=2.9"]
    project.env["BUILD_ENVIRONMENT"] = "mi300"
    assert join(project, server, "one", *seeded).wait().status == 0
    assert noted(project) == ["nn/test_c", "b", "a"]

    fresh_machine = {"XDG_CACHE_HOME": str(project.path / ".other")}
    join(
        project, server, "two", *seeded, "--label=torch=2.10", key="next", env=fresh_machine
    ).wait()
    assert noted(project)[0] == "a"


def test_the_server_supplies_the_history_for_stall_timeouts(project, server):
    project.write(
        "test_a.py",
        """
        import kit
        def test_first(): pass
        def test_it():
            if not kit.first_time("x"): kit.native.hipDeviceSynchronize()
        """,
    )
    assert join(project, server, "one").wait().status == 0
    fresh_machine = {"XDG_CACHE_HOME": str(project.path / ".other")}
    result = join(
        project, server, "two", "--stall-timeout=1h", key="next", env=fresh_machine
    ).wait()
    assert "15s" in result.incident["reason"]


def test_a_run_that_everyone_has_left_expires(project, start_server):
    server = start_server("--expire", "1s")
    project.write("test_a.py", GATE)
    running = join(project, server, "one")
    project.meet()
    running.process.terminate()
    run = server.until(RUN, lambda run: run["state"] == "finished")
    assert (run["status"], run["counts"]) == (3, {"not_run": 7})
    assert run["reason"].endswith("every runner has left it")
    poll(lambda: running.process.poll() is not None, lambda: "it is still running")
    assert len(server.get(f"{RUN}/tests?outcome=not_run")["results"]) == 7
