"""Measures how soon each kind of hang is reported, with default settings, cold and with history.

All the runs go side by side. Exits with 1 if any hang is missed or given the wrong cause.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import Suite, build_kit, parser, print_table

SOURCE = """
import fcntl, multiprocessing, os, signal, socket, subprocess, sys, threading, time
from kit import native

def wedge(): threading.Event().wait()
def fork(target):
    child = multiprocessing.get_context("fork").Process(target=target)
    child.start()
    return child
def lock():
    file = open("lock", "w")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file
def poll(done):
    while not done(): time.sleep(0.1)
def all_reduce():
    import torch, torch.distributed as dist
    def main(rank):
        dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
        wedge() if rank else dist.all_reduce(torch.ones(1))
    torch.multiprocessing.start_processes(main, nprocs=2, start_method="fork")

def test_first(): pass  # A worker's first test is never tightened.
def test_it():
    if "STICK" in os.environ: """

# Each has the cause that torchdog should name, and the statement that hangs.
KINDS = {
    "Python lock or event": ("deadlock", "wedge()"),
    "Native mutex": ("deadlock", "native.kit_lock_twice()"),
    "Untimed wait for a wedged child": ("child", "fork(wedge).join()"),
    "Child that fills its pipe": ("pipe", "subprocess.Popen('yes', stdout=subprocess.PIPE).wait()"),
    "File locked twice": ("lock_file", "lock(), lock()"),
    "Timed wait for a wedged child": ("child", "fork(wedge).join(600)"),
    "GPU wait": ("gpu_wait", "native.hipDeviceSynchronize()"),
    "GPU wait in a child": ("gpu_wait", "fork(native.hipDeviceSynchronize).join()"),
    "Rank that misses a collective": ("collective", "all_reduce()"),
    "Stale lock file": ("lock_file", "lock().close(); poll(lambda: not os.path.exists('lock'))"),
    "Polling": ("polling", "poll(lambda: False)"),
    "Socket that nobody connects to": ("io", "socket.create_server(('127.0.0.1', 0)).accept()"),
    "Sleep past the test timeout": ("sleep", "time.sleep(3600)"),
    "Stopped child": ("stopped", "fork(lambda: signal.raise_signal(signal.SIGSTOP)).join()"),
    "Uninterruptible sleep": ("uninterruptible", "native.kit_sleep_uninterruptibly()"),
}


def seconds_to_detect(suite: Suite, kind: str, history: bool) -> float | None:
    """From the start of the test until its snapshot is complete."""
    cause, statement = KINDS[kind]
    imports = "import torch\n" if cause == "collective" else ""
    (suite.folder / "test_hang.py").write_text(imports + SOURCE + statement)
    if history:
        suite.torchdog("run").wait()
    suite.torchdog("run", STICK="1").wait()
    results = suite.results("run")
    if [(it["kind"], it["cause"]) for it in results["incidents"]] != [("hang", cause)]:
        print(kind, (suite.folder / "run.log").read_text(), sep="\n", file=sys.stderr)
        return None
    return float(results["tests"][-1]["duration_s"])


def measure(options: argparse.Namespace, folder: Path) -> dict[str, list[float | None]]:
    env = {**build_kit(folder), "GLOO_SOCKET_IFNAME": "lo"}
    with ThreadPoolExecutor(2 * len(KINDS)) as pool:
        futures = {
            kind: [
                pool.submit(seconds_to_detect, Suite(options, folder / f"{i}{it}", env), kind, it)
                for it in (False, True)
            ]
            for i, kind in enumerate(KINDS)
        }
    return {kind: [future.result() for future in pair] for kind, pair in futures.items()}


def main() -> int:
    arguments = parser(__doc__)
    arguments.epilog = "The interpreter needs torch."
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        times = measure(options, Path(folder))
    print_table(
        ["Hang", "Cause", "Cold", "With history"],
        [
            [
                kind,
                f"`{KINDS[kind][0]}`",
                *("wrong" if it is None else f"{it:.1f} s" for it in pair),
            ]
            for kind, pair in times.items()
        ],
    )
    return int(any(None in pair for pair in times.values()))


if __name__ == "__main__":
    sys.exit(main())
