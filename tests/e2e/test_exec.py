"""`torchdog exec` around commands that are not pytest."""

import signal
import subprocess

import pytest
from harness import TORCHDOG, functions


def watch(project, source, *options):
    script = project.write("script.py", source)
    return project.run(*options, "--", project.python, script, command="exec")


def test_streams_and_status_are_the_commands_own(project):
    script = "cat; echo ünïcode >&2; exit 7"
    done = subprocess.run(
        [TORCHDOG, "exec", "--out", "out", "--", "sh", "-c", script],
        input=b"in\xff\0put",
        capture_output=True,
        cwd=project.path,
        env=project.env,
    )
    assert (done.returncode, done.stdout) == (7, b"in\xff\0put")
    assert done.stderr.decode().startswith("ünïcode\n")
    assert project.torchdog("report", "out").status == 7


def test_one_log_keeps_the_order_of_both_streams(project):
    script = "for i in $(seq 200); do echo $i; echo $i >&2; done"
    result = project.run("--", "sh", "-c", script, command="exec")
    assert (result.status, result.incidents, result.outcomes) == (0, [], {})
    assert result.output.split()[:400] == [str(i // 2) for i in range(2, 402)]


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "name a command"), (["--", "no-such-program"], "'no-such-program' does not exist")],
)
def test_a_missing_command_is_wrong_usage(project, words, message):
    result = project.run(*words, command="exec")
    assert result.status == 2
    assert message in result.output
    assert not result.folder.exists()


def test_a_hang_is_dumped_and_the_tree_killed(project):
    source = """
        import subprocess, kit
        def train():
            subprocess.Popen(["sleep", "9999"], start_new_session=True)
            print("step 41")
            kit.native.hipDeviceSynchronize()
        train()
        """
    result = watch(project, source, "--stall-timeout", "2s")
    assert result.status == 1
    incident = result.incident
    assert (incident["kind"], incident["phase"], incident["test"]) == ("hang", "call", None)
    assert {"hipDeviceSynchronize", "train"} <= set(functions(result.blamed_thread()))
    assert "HANG in the command: GPU wait" in result.output
    assert "| step 41" in result.output
    assert project.survivors() == []


def test_a_sleep_past_the_test_timeout_is_a_stall(project):
    result = watch(project, "import time; time.sleep(1e6)", "--stall-timeout", "2s")
    assert (result.status, result.incident["cause"]) == (1, "sleep")


def test_work_may_outlast_the_test_timeout(project):
    source = "import kit; kit.native.kit_compute(6)"
    result = watch(project, source, "--stall-timeout", "2s", "--test-timeout", "1s")
    assert (result.status, result.incidents) == (0, [])


def test_a_crash_is_captured_at_the_fault(project):
    result = watch(project, "import kit; kit.native.kit_write_to(16)")
    assert result.status == 128 + signal.SIGSEGV
    assert result.incident["signature"] == "v1 crash SIGSEGV: kit_write_to"
    assert result.junit.find(".//error") is not None


@pytest.mark.parametrize(("status", "kinds"), [(0, []), (5, ["crash"])])
def test_a_childs_crash_counts_only_if_the_command_fails(project, status, kinds):
    crash = f"{project.python} -c 'import kit; kit.native.kit_write_to(16)'"
    result = project.run("--", "sh", "-c", f"{crash}; exit {status}", command="exec")
    assert result.status == status
    assert [incident["kind"] for incident in result.incidents] == kinds


def test_a_cancel_takes_a_snapshot_then_lets_the_command_end(project):
    script = project.write(
        "script.py",
        """
        import signal, sys, kit
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(kit.note("saved a checkpoint")))
        kit.meet()
        """,
    )
    running = project.start("--", project.python, script, command="exec")
    project.meet()
    running.process.send_signal(signal.SIGINT)
    result = running.wait()
    assert (result.status, result.incident["kind"]) == (3, "infra")
    assert "meet" in functions(result.threads()[0])
    assert [note.text for note in project.notes()] == ["saved a checkpoint"]


def test_the_command_does_not_outlive_a_killed_torchdog(project):
    running = project.start("--", project.python, "-c", "import kit; kit.meet()", command="exec")
    guest = project.meet()
    running.process.kill()
    guest.await_death()
    assert project.torchdog("report", running.wait().folder).status == 3


def shell(project, script):
    line = script.replace("EXEC", f"{TORCHDOG} exec --out out")
    return project.spawn("bash", "-c", line).wait()


def test_inherited_descriptors_reach_the_command(project):
    shell(project, "EXEC -- sh -c 'cat $0 >&3; echo four >&4' <(echo three) 3>a 4>b")
    assert [(project.path / name).read_text() for name in "ab"] == ["three\n", "four\n"]


def test_a_tee_gets_to_finish(project):
    shell(project, "EXEC -- bash -c 'exec > >(cat | tee log) 2>&1; seq 100000' > /dev/null")
    assert (project.path / "log").read_text().endswith("\n100000\n")


def test_a_reader_that_goes_ends_the_writer(project):
    result = shell(project, "EXEC -- yes | head -n 1; exit ${PIPESTATUS[0]}")
    assert result.status == 128 + signal.SIGPIPE
    assert not (project.path / "out/incidents").exists()


def test_a_reader_that_never_reads_does_not_hold_up_the_deadline(project):
    running = project.start("--deadline", "2s", "--", "yes", command="exec", stdout=subprocess.PIPE)
    assert running.wait().json["reason"] == "the deadline of 2s passed"
    running.process.stdout.close()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_reader_that_never_reads_does_not_hold_up_a_cancel(project, number):
    running = project.start("--", "yes", command="exec", stdout=subprocess.PIPE)
    pipe = running.process.stdout
    assert pipe.read(2) == b"y\n"
    running.process.send_signal(number)
    assert running.wait().json["reason"] == f"cancelled by {number.name}"
    pipe.close()


def test_a_user_signal_goes_to_the_command(project):
    source = (
        "import kit, signal, sys; signal.signal(signal.SIGUSR1, lambda *_: sys.exit(9)); kit.meet()"
    )
    running = project.start("--", project.python, "-c", source, command="exec")
    project.meet()
    running.process.send_signal(signal.SIGUSR1)
    assert running.wait().status == 9
