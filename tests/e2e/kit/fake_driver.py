"""What a process that uses a GPU does for torchdog, for the suites under test."""

import ctypes
import os
import pickle
import select
import signal
import threading

import kit

runtime = ctypes.CDLL(os.environ["FAKE_RUNTIME"])


def own(pattern):
    return pattern.replace("%p", str(os.getpid()))


def serve_pipe(path, respond):
    os.mkfifo(path)
    pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def serve():
        select.select([pipe], [], [])
        os.read(pipe, 1 << 20)
        respond()

    threading.Thread(target=serve, daemon=True).start()


def arm_cuda_dump(last_words="All done (took 00s)"):
    def say(step):
        if os.environ.get("CUDA_COREDUMP_SHOW_PROGRESS") == "1":
            os.write(2, f"[10:00:00.000001] coredump: {step}\n".encode())

    def dump():
        kit.note("dump")
        path = own(os.environ["CUDA_COREDUMP_FILE"])
        say(f"Writing ELF file to {path}")
        with open(path, "w") as core:
            core.write("begin end")
        say(last_words)

    assert os.environ["CUDA_ENABLE_USER_TRIGGERED_COREDUMP"] == "1"
    serve_pipe(own(os.environ["CUDA_COREDUMP_PIPE"]), dump)


def arm_flight_recorder(rank, states):
    caller = {"name": "step", "filename": "train.py", "line": 12}
    entries = [
        {
            "process_group": ("0", "default_pg"),
            "collective_seq_id": number,
            "profiling_name": "nccl:all_reduce",
            "input_sizes": [[3, 70000]],
            "time_created_ns": 2**60,
            "duration_ms": 0.5,
            "time_discovered_started_ns": None,
            "is_p2p": False,
            "state": state,
            "frames": [caller],
        }
        for number, state in enumerate(states, 1)
    ]

    def dump():
        with open(os.environ["TORCH_NCCL_DEBUG_INFO_TEMP_FILE"] + str(rank), "wb") as record:
            pickle.dump({"version": "2.4", "entries": entries}, record, protocol=2)

    serve_pipe(f"{os.environ['TORCH_NCCL_DEBUG_INFO_PIPE_FILE']}{rank}.pipe", dump)


def start_debug_agent():
    """As an older build, which takes its output's name literally. Returns its way to report."""
    runtime.hsa_init()
    path = os.environ["ROCM_DEBUG_AGENT_OPTIONS"].removeprefix("--output=")
    output = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)

    def report(state):
        wave = f"wave_1: pc=0x80 (kernel_code_entry=0x0 <spin(int*)>) ({state})\n"
        os.write(output, (wave * 500).encode())

    def serve():
        os.read(woken, 1)
        report("running")

    # Python runs its handlers only in the main thread, but writes to this pipe at once.
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGQUIT, lambda *_: None)
    threading.Thread(target=serve, daemon=True).start()
    return report
