"""Each way of being stuck is a hang, with its cause and the thread at the end of the chain."""

import textwrap

import pytest
from harness import functions

PRELUDE = """
import asyncio, concurrent.futures, fcntl, multiprocessing, os, queue, signal, socket
import subprocess, sys, threading, time
from kit import native, native_holding_gil
fork = multiprocessing.get_context("fork")

def wedge():
    threading.Event().wait()
"""
# A hang that is not judged ends as a timeout, which fails these tests.
LIMITS = "--stall-timeout", "2s", "--test-timeout", "90s"

# Each has the cause, the function to blame, and the source.
STALLS = {
    "gpu wait behind a ticking thread": (
        "gpu_wait",
        "hipDeviceSynchronize",
        """
        def tick():
            for count in range(10**9):
                print("alive", count)
                time.sleep(0.05)
        def test_it():
            threading.Thread(target=tick, daemon=True).start()
            native.hipDeviceSynchronize()
        """,
    ),
    "gpu wait in a thread that is joined": (
        "gpu_wait",
        "hipDeviceSynchronize",
        """
        def test_it():
            pool = concurrent.futures.ThreadPoolExecutor()
            pool.submit(native.hipDeviceSynchronize).result(timeout=60)
        """,
    ),
    "wedge behind the runtime's spinning event loop": (
        "deadlock",
        "wedge",
        """
        def test_it():
            native.kit_start_event_loop()
            wedge()
        """,
    ),
    "gpu wait in a grandchild": (
        "gpu_wait",
        "hipDeviceSynchronize",
        """
        def test_it():
            code = "import kit; kit.native.hipDeviceSynchronize()"
            subprocess.run(["sh", "-c", '"$0" -c "$1"; true', sys.executable, code], timeout=60)
        """,
    ),
    "timed wait on a wedged child": (
        "child",
        "wedge",
        """
        def test_it():
            child = fork.Process(target=wedge)
            child.start()
            child.join(60)
        """,
    ),
    "timed read from a wedged child's socket": (
        "child",
        "wedge",
        """
        def test_it():
            ours, theirs = fork.Pipe()
            fork.Process(target=wedge).start()
            ours.poll(60)
        """,
    ),
    "stopped child": (
        "stopped",
        "freeze",
        """
        def freeze():
            os.kill(os.getpid(), signal.SIGSTOP)
        def test_it():
            child = fork.Process(target=freeze)
            child.start()
            child.join()
        """,
    ),
    "polling with a counter": (
        "polling",
        "await_port",
        """
        def await_port():
            tries = 0
            while True:
                tries += 1
                time.sleep(0.02)
        def test_it():
            await_port()
        """,
    ),
    "timed wait armed again and again": (
        "polling",
        "drain",
        """
        def drain(items):
            while True:
                try:
                    return items.get(timeout=0.3)
                except queue.Empty:
                    pass
        def test_it():
            drain(queue.Queue())
        """,
    ),
    "sleep past the test timeout": (
        "sleep",
        "nap",
        """
        def nap():
            time.sleep(3600)
        def test_it():
            nap()
        """,
    ),
    "socket that nobody connects to": (
        "io",
        "serve",
        """
        def serve():
            socket.create_server(("127.0.0.1", 0)).accept()
        def test_it():
            serve()
        """,
    ),
    "uninterruptible sleep": (
        "uninterruptible",
        "enter_kernel",
        """
        def enter_kernel():
            native.kit_sleep_uninterruptibly()
        def test_it():
            enter_kernel()
        """,
    ),
}

DEADLOCKS = {
    "mutex under the interpreter's lock": (
        "deadlock",
        "kit_lock_twice",
        """
        def test_it():
            native_holding_gil.kit_lock_twice()
        """,
    ),
    "child that fills its pipe": (
        "pipe",
        "flood",
        """
        def test_it():
            code = "def flood(): print('x' * 10**6)\\nflood()"
            subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE).wait()
        """,
    ),
    "pool whose worker is wedged": (
        "child",
        "wedge",
        """
        def test_it():
            fork.Pool(2).apply(wedge)
        """,
    ),
    "coroutine that nothing wakes": (
        "deadlock",
        "run_loop",
        """
        def run_loop():
            async def main():
                await asyncio.Event().wait()
            asyncio.run(main())
        def test_it():
            run_loop()
        """,
    ),
    "file locked twice": (
        "lock_file",
        "lock",
        """
        def lock(file):
            fcntl.flock(file, fcntl.LOCK_EX)
        def test_it():
            first, second = open("cache", "w"), open("cache", "w")
            lock(first)
            lock(second)
        """,
    ),
}


def write_case(project, source):
    project.write("test_case.py", PRELUDE + textwrap.dedent(source))


def check_hang(result, cause, function):
    incident = result.incident
    assert (incident["kind"], incident["test"]) == ("hang", "test_case.py::test_it")
    assert incident["cause"] == cause
    assert function in functions(result.blamed_thread())
    assert incident["chain"][-1]["tid"] == incident["tid"]


@pytest.mark.parametrize("name", STALLS)
def test_stall(project, name):
    cause, function, source = STALLS[name]
    write_case(project, source)
    check_hang(project.run(*LIMITS), cause, function)
    assert not project.survivors()


@pytest.mark.parametrize("name", DEADLOCKS)
def test_certain_deadlock_needs_no_timeout(project, name):
    cause, function, source = DEADLOCKS[name]
    write_case(project, source)
    result = project.run("--stall-timeout", "1h", "--test-timeout", "90s")
    check_hang(result, cause, function)
    assert "Every thread waits" in result.incident["reason"]


def test_alarm_of_pytest_timeout_does_not_hide_a_deadlock(project):
    pytest.importorskip("pytest_timeout")
    write_case(project, "def test_it(): wedge()")
    result = project.run("--stall-timeout", "1h", "--", "--timeout=90")
    check_hang(result, "deadlock", "wedge")


def test_stale_lock_is_named(project):
    write_case(
        project,
        """
        def wait_for(path):
            while os.path.exists(path):
                time.sleep(0.1)
        def test_it():
            open("baton", "w").close()
            wait_for("baton")
        """,
    )
    result = project.run(*LIMITS)
    check_hang(result, "lock_file", "wait_for")
    assert f"It waits on {project.path}/baton: no other process has it open" in result.output


def test_kill_warns_of_the_build_lock_that_it_leaves(torch_project):
    write_case(
        torch_project,
        """
        from torch.utils.file_baton import FileBaton
        def test_it():
            FileBaton("lock").try_acquire()
            native.hipDeviceSynchronize()
        """,
    )
    result = torch_project.run(*LIMITS)
    assert f"holding the build lock {torch_project.path}/lock" in result.output


def test_rank_that_differs_is_named(torch_project):
    write_case(
        torch_project,
        """
        import torch, torch.distributed as dist
        def main(rank):
            dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=3)
            if rank == 2:
                wedge()
            dist.all_reduce(torch.ones(1))
        def test_it():
            torch.multiprocessing.start_processes(main, nprocs=3, start_method="fork")
        """,
    )
    result = torch_project.run(*LIMITS)
    check_hang(result, "collective", "wedge")
    assert "The ranks differ: rank 2 in wedge; rank 0, rank 1 in all_reduce." in result.output


def test_stopped_worker_is_named_for_its_state(project):
    write_case(project, "def test_it(): signal.raise_signal(signal.SIGSTOP)")
    result = project.run(*LIMITS)
    check_hang(result, "stopped", "test_it")
    assert result.incident["signature"] == "v1 hang: stopped"


def test_busy_loop_is_a_timeout_not_a_hang(project):
    write_case(project, "def spin():\n  while True: pass\ndef test_it(): spin()")
    incident = project.run("--stall-timeout", "1s", "--test-timeout", "5s").incident
    assert (incident["kind"], incident["cause"]) == ("timeout", "spin")


def test_users_can_name_their_own_waits(project):
    project.write("frames.yaml", "frames: {gpu_wait: [{function: ^kit_compute$}]}")
    write_case(project, "def test_it(): native.kit_compute(3600)")
    check_hang(project.run(*LIMITS, "--config", "frames.yaml"), "gpu_wait", "kit_compute")


def test_one_cause_has_one_signature(any_project):
    write_case(
        any_project,
        """
        def test_here():
            wedge()
        def test_in_a_child():
            child = fork.Process(target=wedge)
            child.start()
            child.join()
        def test_on_the_gpu():
            native.hipDeviceSynchronize()
        """,
    )
    result = any_project.run(*LIMITS)
    if "cannot read Python" in result.output:
        pytest.skip("this interpreter's children cannot be read")
    assert [incident["signature"] for incident in result.incidents] == [
        "v1 hang: wedge",
        "v1 hang: wedge",
        "v1 hang: hipDeviceSynchronize",
    ]
