"""Tests that are only slow outlast the stall timeout several times over, and pass."""

import os
import signal
import socket
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import functions, is_alive
from servers import poll

PRELUDE = """
import fcntl, multiprocessing, os, queue, signal, socket, subprocess, sys, threading, time
from kit import meet, native
fork = multiprocessing.get_context("fork")
"""
LIMITS = "--stall-timeout", "2s", "--test-timeout", "120s"

HEALTHY = {
    "one long sleep": "time.sleep(7)",
    "one long timed wait": "threading.Event().wait(7)",
    "native computation": "native.kit_compute(7)",
    "child that computes": """
        subprocess.run([sys.executable, "-c", "import kit; kit.native.kit_compute(7)"])
    """,
    "child that sleeps": 'subprocess.run(["sleep", "7"])',
    "many short children": """
        end = time.time() + 7
        while time.time() < end:
            subprocess.run([sys.executable, "-c", "sum(range(10**6))"])
    """,
    "polling for a thread that computes": """
        thread = threading.Thread(target=native.kit_compute, args=(7,))
        thread.start()
        while thread.is_alive():
            time.sleep(0.1)
    """,
    "event that a timer sets": """
        event = threading.Event()
        threading.Timer(7, event.set).start()
        event.wait()
    """,
    "sleeps on successive lines": "\n".join(["time.sleep(1)"] * 7),
    "counted loop of gpu waits": """
        for step in range(20):
            native.hipStreamSynchronize(350)
    """,
    "loop of gpu waits with no variable that changes": """
        end = time.time() + 7
        while time.time() < end:
            native.hipStreamSynchronize(350)
    """,
    "native loop of gpu waits": """
        subprocess.Popen("exec >/dev/null; (sleep 7; touch done) &", shell=True).wait()
        native.kit_wait_until_told(b"done")
    """,
}

# Each is a way to wait for the file "lock", which a process outside the tree holds.
LOCK_WAITS = {
    "polling until it goes": """
        while os.path.exists("lock"):
            time.sleep(0.1)
    """,
    "blocked in flock": 'fcntl.flock(open("lock"), fcntl.LOCK_EX)',
}


def write_case(project, body):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    project.write("test_case.py", f"{PRELUDE}\ndef test_it():\n{body}\n")


def check_passed(result):
    assert result.incidents == []
    assert result.outcomes == {"test_case.py::test_it": "passed"}


@pytest.mark.parametrize("name", HEALTHY)
def test_slow_is_not_stuck(project, name):
    write_case(project, HEALTHY[name])
    check_passed(project.run(*LIMITS))


def hold_lock(project, then):
    """Take the lock from outside the run. The holder's guest decides when `then` begins."""
    source = f"""
        import fcntl, os, kit, time
        file = open("lock", "w")
        fcntl.flock(file, fcntl.LOCK_EX)
        kit.meet()
        {then}
        os.remove("lock")
    """
    project.spawn(sys.executable, project.write("holder.py", source))
    return project.meet()


@pytest.mark.parametrize("name", LOCK_WAITS)
def test_lock_whose_holder_compiles_is_not_a_stall(project, name):
    holder = hold_lock(project, "kit.native.kit_compute(8)")
    write_case(project, "meet()\n" + textwrap.dedent(LOCK_WAITS[name]))
    run = project.start(*LIMITS)
    waiter = project.meet()
    holder.release()
    waiter.release()
    check_passed(run.wait())


@pytest.mark.parametrize("name", LOCK_WAITS)
def test_lock_whose_holder_is_idle_is_a_stall(project, name):
    holder = hold_lock(project, "")
    write_case(project, LOCK_WAITS[name])
    result = project.run(*LIMITS)
    assert result.incident["cause"] == "lock_file"
    assert f"process {holder.pid} (python" in result.output


@pytest.mark.parametrize(
    "body",
    [
        """
        signal.signal(signal.SIGALRM, lambda *_: event.set())
        signal.alarm(9)
        event.wait()
        """,
        """
        import struct
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 9, 0))
        try:
            ours.recv(1)
        except BlockingIOError:
            pass
        """,
        """
        os.read(os.open("from_outside", os.O_RDWR), 1)
        """,
    ],
    ids=["alarm", "socket timeout", "outside writer"],
)
def test_wait_that_something_will_end_is_no_deadlock(project, body):
    os.mkfifo(project.path / "from_outside")
    project.spawn("sh", "-c", "exec >from_outside; sleep 9; echo")
    write_case(project, "event = threading.Event()\n" + textwrap.dedent(body))
    check_passed(project.run())


def test_suspension_is_not_a_stall(project):
    write_case(project, "meet()")
    run = project.start("--stall-timeout", "5s", "--test-timeout", "6s")
    test = project.meet()
    run.process.send_signal(signal.SIGSTOP)
    project.spawn("sleep", "8").wait()  # The time that passes is the point here.
    run.process.send_signal(signal.SIGCONT)
    project.spawn("sleep", "0.5").wait()
    test.release()
    check_passed(run.wait())


def test_starved_cpu_is_not_a_stall(project):
    core = min(os.sched_getaffinity(0))
    write_case(
        project,
        f"""
        os.sched_setaffinity(0, {{{core}}})
        os.nice(19)
        native.kit_compute(7)
        """,
    )
    project.spawn(
        "taskset", "-c", core, sys.executable, "-c", "import kit; kit.native.kit_compute(9)"
    )
    check_passed(project.run(*LIMITS))


@pytest.mark.parametrize("timeout", [None, 30])
def test_a_download_is_progress(project, timeout):
    project.write(
        "test_a.py",
        f"""
        import os, socket
        def test_a():
            address = "127.0.0.1", int(os.environ["PORT"])
            with socket.create_connection(address, {timeout}) as link:
                assert len(link.makefile("rb").read()) == 80
        """,
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        running = project.start("--stall-timeout", "2s", env={"PORT": str(server.getsockname()[1])})
        with server.accept()[0] as link:
            # The slowness is the subject here, not a way to wait.
            for _ in range(80):
                link.sendall(b"x")
                time.sleep(0.1)
    assert running.wait().outcomes == {"test_a.py::test_a": "passed"}


def words_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    return []


def test_the_inspector_goes_while_tests_are_quick_and_returns_for_a_hang(project):
    project.write(
        "test_a.py",
        """
        import kit, pathlib, pytest, threading, time
        def test_slow(): kit.meet()
        @pytest.mark.parametrize("i", range(5000))
        def test_quick(i):
            if not pathlib.Path("gone").exists(): time.sleep(0.05)
        def test_hang(): threading.Event().wait()
        """,
    )

    def inspectors():
        return [pid for pid in project.survivors() if "_inspect" in words_of(pid)]

    running = project.start("--retries=0")
    slow = project.meet()
    first = poll(inspectors, lambda: "nothing was sampled")[0]
    slow.release()
    poll(lambda: not is_alive(first), lambda: "the inspector stayed")
    assert is_alive(slow.pid)
    project.write("gone", "")
    result = running.wait()
    assert result.json["counts"] == {"passed": 5001, "hung": 1}
    assert "test_hang" in functions(result.blamed_thread())
