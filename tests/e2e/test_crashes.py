"""A crash is captured at the fault, blamed on its test, and costs no other test."""

import os
import resource
import signal
from pathlib import Path

import pytest
from harness import functions, own_cgroup


def fault_of(result, incident=None):
    (fault,) = (it["fault"] for it in result.snapshot(incident)["processes"] if "fault" in it)
    return fault


def allow_cores():
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (most, most))


def test_segfault_has_its_address_and_merged_frames(any_project):
    any_project.write(
        "test_a.py",
        """
        import kit

        def culprit(): kit.native.kit_write_to(0x1234)
        def test_before(): pass
        def test_crash(): culprit()
        def test_after(): pass
        """,
    )
    result = any_project.run(preexec_fn=allow_cores)
    assert list(result.outcomes.values()) == ["passed", "crashed", "passed"]
    incident = result.incident
    assert (result.status, incident["kind"], incident["phase"]) == (1, "crash", "call")
    assert incident["test"] == "test_a.py::test_crash"
    assert incident["after_test"] == "test_a.py::test_before"
    fault = fault_of(result)
    assert (fault["signal"], fault["address"]) == ("SIGSEGV", "0x1234")
    assert fault["tid"] == incident["tid"]
    frames = functions(result.blamed_thread())
    assert frames[0] == "kit_write_to"
    assert frames.index("culprit") < frames.index("test_crash")
    assert not list(any_project.path.glob("core*"))


def test_each_fatal_signal(project):
    project.write(
        "test_a.py",
        """
        import ctypes, mmap, os, signal, threading
        import kit

        def execute(code):
            page = mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
            page.write(bytes.fromhex(code))
            ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()

        def test_SIGABRT(): os.abort()
        def test_SIGILL(): execute("0f0b")  # ud2
        def test_SIGFPE(): execute("31c9f7f1")  # xor ecx, ecx; div ecx
        def test_SIGTRAP(): execute("cc")  # int3
        def test_SIGSYS(): signal.raise_signal(signal.SIGSYS)
        def test_SIGBUS(tmp_path):
            with open(tmp_path / "short", "w+b") as file:
                file.truncate(4096)
                page = mmap.mmap(file.fileno(), 4096)
                file.truncate(0)
                page[0]
        """,
    )
    result = project.run()
    assert result.json["counts"] == {"crashed": 6}
    for incident in result.incidents:
        name = incident["test"].partition("::")[2]
        assert name == "test_" + fault_of(result, incident)["signal"]
        assert name in functions(result.blamed_thread(incident))


def test_faults_on_other_threads_and_full_stacks(project):
    project.write(
        "test_a.py",
        """
        import threading
        import kit

        def test_overflow(): kit.native.kit_overflow_stack(0)
        def test_overflow_in_thread():
            thread = threading.Thread(target=kit.native.kit_overflow_stack, args=[0])
            thread.start()
            thread.join()
        def test_abort_in_thread(): kit.native.kit_abort_in_thread()
        """,
    )
    result = project.run()
    overflow, overflow_in_thread, abort = result.incidents
    for incident in overflow, overflow_in_thread:
        assert fault_of(result, incident)["detail"] == "stack overflow"
        frames = functions(result.blamed_thread(incident))
        assert frames[0] == "kit_overflow_stack"
        assert len(frames) < 1000
    assert "test_overflow" in functions(result.blamed_thread(overflow))
    assert "kit_aborting_thread" in functions(result.blamed_thread(abort))
    for incident in overflow_in_thread, abort:
        assert incident["tid"] != incident["pid"]
        assert incident["test"].partition("::")[2] in functions(result.threads(incident)[0])


def test_crash_in_each_phase(project):
    project.write("test_a.py", "import os\nos.abort()")
    project.write(
        "test_b.py",
        """
        import atexit, os, pytest

        @pytest.fixture
        def in_setup(): os.abort()
        @pytest.fixture
        def in_teardown():
            yield
            os.abort()

        def test_setup(in_setup): pass
        def test_teardown(in_teardown): pass
        def test_exit(): atexit.register(os.abort)
        """,
    )
    result = project.run()
    assert list(result.outcomes.values()) == ["crashed", "crashed", "crashed", "passed"]
    assert [(it["phase"], it["test"], it["after_test"]) for it in result.incidents] == [
        ("collect", "test_a.py", None),
        ("setup", "test_b.py::test_setup", None),
        ("teardown", "test_b.py::test_teardown", None),
        ("exit", None, "test_b.py::test_exit"),
    ]
    assert all(fault_of(result, it)["signal"] == "SIGABRT" for it in result.incidents)


def test_a_crashing_child_counts_only_if_its_test_fails(project):
    project.write(
        "test_a.py",
        """
        import multiprocessing, subprocess, sys
        import kit

        def rank(): kit.native.kit_write_to(8)
        def spawn(): return subprocess.run([sys.executable, "-c", "import test_a; test_a.rank()"])

        def test_expected(): assert spawn().returncode == -11
        def test_unrelated_failure(): assert False
        def test_spawned(): spawn().check_returncode()
        def test_forked():
            child = multiprocessing.get_context("fork").Process(target=rank)
            child.start()
            child.join()
            assert child.exitcode == 0
        """,
    )
    result = project.run()
    assert list(result.outcomes.values()) == ["passed", "failed", "failed", "failed"]
    assert [it["test"] for it in result.incidents] == list(result.tests)[2:]
    for incident in result.incidents:
        assert fault_of(result, incident)["address"] == "0x8"
        assert "rank" in functions(result.blamed_thread(incident))
        assert incident["pid"] != result.snapshot(incident)["processes"][0]["pid"]


def test_a_crashing_data_loader_worker(torch_project):
    torch_project.require("torch")
    torch_project.write(
        "test_a.py",
        """
        import kit, torch

        class Rows(torch.utils.data.Dataset):
            def __len__(self): return 1
            def __getitem__(self, index): kit.native.kit_write_to(8)

        def test_load(): list(torch.utils.data.DataLoader(Rows(), num_workers=1))
        """,
    )
    result = torch_project.run()
    assert result.outcomes == {"test_a.py::test_load": "failed"}
    assert fault_of(result)["address"] == "0x8"
    assert "__getitem__" in functions(result.blamed_thread())


def test_a_handled_signal_is_no_crash(project):
    project.write(
        "test_a.py",
        """
        import signal

        def test_handled():
            seen = []
            signal.signal(signal.SIGTRAP, lambda *_: seen.append(1))
            signal.raise_signal(signal.SIGTRAP)
            assert seen
        def test_after(): pass
        """,
    )
    result = project.run()
    assert (result.status, result.json["counts"], result.incidents) == (0, {"passed": 2}, [])


def test_no_debugger_is_locked_out(project):
    project.write("test_a.py", "import kit\ndef test_it(): kit.meet()")
    running = project.start()
    guest = project.meet()
    assert "TracerPid:\t0\n" in Path(f"/proc/{guest.pid}/status").read_text()
    os.kill(guest.pid, signal.SIGKILL)
    assert running.wait().incident["reason"] == "The process was killed by SIGKILL."


@pytest.fixture
def small_cgroup(project):
    """A memory cgroup of 200 MB."""
    with own_cgroup("memory") as group:
        limits = [group / name for name in ("memory.limit_in_bytes", "memory.max")]
        limit = next(filter(Path.exists, limits), None)
        if limit is None:
            pytest.skip("a new cgroup gets no memory controller")
        if len(Path("/proc/swaps").read_text().splitlines()) > 1:
            pytest.skip("the process would be swapped out, not killed")
        limit.write_text(str(200 << 20))
        if (group / "memory.oom_control").exists():
            (group / "memory.oom_control").write_text("0")
        yield group
        project.close()


def test_an_out_of_memory_kill_is_told_from_other_kills(project, small_cgroup):
    project.write(
        "test_a.py",
        """
        import os
        def test_greedy(): b"x" * (400 << 20)
        def test_killed(): os.kill(os.getpid(), 9)
        """,
    )
    result = project.run(preexec_fn=lambda: (small_cgroup / "cgroup.procs").write_text("0"))
    greedy, killed = result.incidents
    assert "memory ran out" in greedy["reason"]
    assert "killed by SIGKILL" in killed["reason"]


def test_a_crash_in_a_package_of_the_standard_library_is_named_for_it(project):
    project.write("test_a.py", "import ctypes\ndef test_a(): ctypes.string_at(16)")
    assert project.run().incident["signature"] == "v1 crash SIGSEGV: ctypes.string_at"
