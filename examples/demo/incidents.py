"""Made-up incidents, of the kinds that need a GPU to happen."""

import math

from journals import Enum

LIB = "/venv/lib/python3.12"
TORCH = f"{LIB}/site-packages/torch"
GIB = 2**30


def python(function, file, line):
    return {"kind": Enum("KIND_PYTHON"), "function": function, "file": file, "line": line}


def native(function, module, **more):
    return {"kind": Enum("KIND_NATIVE"), "function": function, "module": module, **more}


def under_pytest(test, line):
    file, *_, name = test.split("::")
    interpreter = native("_PyEval_EvalFrameDefault", "/venv/bin/python", interpreter=True)
    return [
        python(name, f"/pytorch/test/{file}", line),
        interpreter,
        python("run", f"{LIB}/unittest/case.py", 634),
        interpreter,
        python("pytest_runtest_call", f"{LIB}/site-packages/_pytest/runner.py", 178),
        interpreter,
        native("_start", "/venv/bin/python"),
    ]


def thread(tid, frames, call=None, name="python"):
    state = {"state": Enum("STATE_SLEEPING"), "wait": {"call": call}}
    if not call:
        state = {"state": Enum("STATE_RUNNING")}
    return {"tid": tid, "name": name, "frames": frames, **state}


def process(pid, parent, command, frames, call=None, **more):
    idle = [
        native("pthread_cond_wait", "libc.so.6"),
        native("c10::ThreadPool::main_loop", "libc10.so"),
    ]
    pool = [thread(pid + number, idle, "futex", "pt_pool") for number in range(1, 9)]
    threads = [thread(pid, frames, call), *pool]
    facts = {"cpu_s": 41.0 if call else 296.0, "resident_bytes": 3 * GIB + pid * 70_000}
    words = command.split()
    return {"pid": pid, "parent": parent, "command": words, "threads": threads, **facts, **more}


def readings(stalls_at, gpu_busy):
    def at(second):
        working = second <= stalls_at
        grown = min(second / stalls_at, 1)
        return {
            "time_s": second,
            "progress": working,
            "cpu_cores": 2.4 + math.sin(second) if working else 1.0,
            "gpu_busy_percent": 45 + 30 * math.sin(second / 7) if working else gpu_busy,
            "resident_bytes": int((3 + 3.5 * grown) * GIB),
            "gpu_memory_bytes": int((1 + 10 * grown) * GIB),
        }

    return [at(second) for second in range(2, stalls_at + 300, 4)]


def common(test, kind, signature):
    command = f"cd /pytorch/test && PYTORCH_TEST_WITH_ROCM=1 python -m pytest {test}"
    return {"kind": Enum(f"KIND_{kind}"), "signature": signature, "command": command}


def stuck_kernel(test):
    """A child process waits for a kernel that spins on a flag."""
    kernel = "at::native::lookback_scan_kernel"
    gpu_frames = [
        {
            "function": "rocprim::detail::lookback_scan_state::get",
            "file": "lookback.hpp",
            "line": 214,
        },
        {"function": kernel, "file": "ScanKernels.hip", "line": 88},
    ]
    gpu = {
        "status": Enum("STATUS_BUSY"),
        "source": "rocgdb",
        "queues": [{"id": "1", "type": "HSA", "read": 5210, "write": 5213}],
        "dispatches": [
            {"id": "1", "kernel": kernel, "grid": "[65536,1,1]", "workgroup": "[256,1,1]"}
        ],
        "waves": [{"kernel": kernel, "count": 1020, "frames": gpu_frames}],
    }
    child = [
        native("rocr::core::InterruptSignal::WaitRelaxed", "libhsa-runtime64.so.1"),
        native("amd::HostQueue::finish", "libamdhip64.so.7"),
        native("hipDeviceSynchronize", "libamdhip64.so.7"),
        native("c10::hip::device_synchronize", "libc10_hip.so"),
        native("cfunction_call", "/venv/bin/python", interpreter=True),
        python("synchronize", f"{TORCH}/cuda/__init__.py", 1108),
        python("_scan_in_child", "/pytorch/test/test_cuda.py", 1874),
        python("_bootstrap", f"{LIB}/multiprocessing/process.py", 314),
    ]
    parent = [
        native("waitpid", "libc.so.6"),
        python("join", f"{LIB}/multiprocessing/process.py", 149),
        *under_pytest(test, 1891),
    ]
    processes = [
        process(4120, 1, "python -m pytest test_cuda.py", parent, "wait4"),
        process(4388, 4120, "python -c multiprocessing.spawn", child, gpu=gpu),
    ]
    ring = "amdgpu 0000:63:00.0: ring comp_1.0.1 timeout, signaled seq=5210, emitted seq=5213"
    return common(test, "HANG", f"v1 hang: kernel {kernel}") | {
        "cause": Enum("CAUSE_GPU_WAIT"),
        "kernel": kernel,
        "reason": "Nothing made progress for 5m.",
        "evidence": [
            "Process 4388 was in hipDeviceSynchronize at every sample.",
            "The GPU was 100% busy with one kernel, and its queue did not move.",
        ],
        "pid": 4388,
        "tid": 4388,
        "devices": [0],
        "chain": [
            {"pid": 4120, "tid": 4120, "doing": "waits for a child process in join"},
            {"pid": 4388, "tid": 4388, "doing": "waits for the GPU in hipDeviceSynchronize"},
        ],
        "readings": readings(110, 100),
        "output": "scanning 2**22 elements\nscanning 2**23 elements\nscanning 2**24 elements\n",
        "snapshot": {"processes": processes, "driver_log": [{"text": ring, "count": 3}]},
    }


def missing_rank(test):
    """Three ranks wait in a collective that the fourth never joins."""
    waiting = [
        native("c10d::ProcessGroupNCCL::WorkNCCL::wait", "libtorch_hip.so"),
        python("all_reduce", f"{TORCH}/distributed/distributed_c10d.py", 2935),
        python("train_step", "/pytorch/test/distributed/test_ddp.py", 412),
    ]
    absent = [
        native("flock", "libc.so.6"),
        python("save_checkpoint", "/pytorch/test/distributed/test_ddp.py", 371),
        python("train_step", "/pytorch/test/distributed/test_ddp.py", 409),
    ]
    processes = [process(7000, 1, "python -m pytest", under_pytest(test, 430), "poll")]
    collectives = []
    for rank in range(4):
        frames, call = (absent, "flock") if rank == 2 else (waiting, None)
        processes.append(process(7100 + 20 * rank, 7000, "python -c rank", frames, call, rank=rank))
        place = {"sequence": 17, "state": "completed"}
        if rank != 2:
            place = {"sequence": 18, "state": "started"}
        facts = {"name": "nccl:all_reduce", "group": "0", "sizes": "[1024, 1024]"}
        collectives.append({"rank": rank, **facts, **place})
    return common(test, "HANG", "v1 hang: save_checkpoint") | {
        "cause": Enum("CAUSE_COLLECTIVE"),
        "reason": "Nothing made progress for 5m.",
        "evidence": ["Ranks 0, 1 and 3 wait in all_reduce, which rank 2 has not reached."],
        "pid": 7140,
        "tid": 7140,
        "readings": readings(40, 75),
        "snapshot": {"processes": processes, "collectives": collectives},
    }


def bad_pointer(test):
    """A library reads through a null pointer."""
    frames = [
        native("miopen::FindDbRecord::Load", "MIOpen.dll"),
        native("miopenFindConvolutionForwardAlgorithm", "MIOpen.dll"),
        native("at::native::miopen_convolution", "torch_hip.dll"),
        python("_conv_forward", f"{TORCH}/nn/modules/conv.py", 712),
        *under_pytest(test, 2210),
    ]
    fault = {"signal": "SIGSEGV", "detail": "address not mapped", "address": 24, "tid": 5200}
    return common(test, "CRASH", "v1 crash SIGSEGV: miopen::FindDbRecord::Load") | {
        "reason": "The worker got SIGSEGV.",
        "pid": 5200,
        "tid": 5200,
        "snapshot": {"processes": [process(5200, 1, "python -m pytest", frames, fault=fault)]},
    }
