"""What processes and folders take up, read from /proc and the file system."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import select
import subprocess
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median

PR_SET_CHILD_SUBREAPER = 36
# Reading a large process's proportional size takes some milliseconds, and holds up its page faults.
SECONDS_BETWEEN_TREES = 1.0
SECONDS_BETWEEN_PEAKS = 0.02


def adopt_orphans() -> None:
    """From now on, whatever a child leaves running stays among this process's descendants."""
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError("cannot adopt orphans")


def tree(root: int) -> list[int]:
    """The process and its descendants, zombies included."""
    found = [root]
    for pid in found:
        with contextlib.suppress(OSError):
            for task in os.listdir(f"/proc/{pid}/task"):
                found += map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split())
    return found


def command_of(pid: int) -> list[str]:
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    except OSError:
        return []


def of_processes(pids: Iterable[int]) -> Counter[str]:
    """Memory is what is resident and not a file's, in KiB."""
    used: Counter[str] = Counter()
    for pid in pids:
        with contextlib.suppress(OSError):
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
            status = dict(line.split(":", 1) for line in lines)
            used["memory"] += int(status.get("RssAnon", "0").split()[0])
            used["threads"] += int(status["Threads"])
            used["descriptors"] += len(os.listdir(f"/proc/{pid}/fd"))
            used["processes"] += 1
    return used


def of_folders(folders: Iterable[Path]) -> tuple[int, int]:
    """How many files and folders they hold, and the KiB in those."""
    sizes = [path.lstat().st_size for folder in folders for path in folder.rglob("*")]
    return len(sizes), sum(sizes) // 1024


@dataclass
class Usage:
    seconds: float = 0
    #: The peak resident memory of the process itself.
    own_megabytes: float = 0
    #: The most that it and its descendants held at once. A shared page counts once.
    tree_megabytes: float = 0


def median_of(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(median, zip(*map(astuple, usages))))


def _megabytes(pid: int, file: str, field: str) -> float:
    with contextlib.suppress(OSError):
        if found := re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M):
            return int(found[1]) * 1024 / 1e6
    return 0


def measure(process: subprocess.Popen[bytes]) -> Usage:
    """Wait for a process that has just been started."""
    usage = Usage()
    began = next_tree = time.monotonic()
    ended = os.pidfd_open(process.pid)
    try:
        while not select.select([ended], [], [], SECONDS_BETWEEN_PEAKS)[0]:
            usage.own_megabytes = _megabytes(process.pid, "status", "VmHWM") or usage.own_megabytes
            if time.monotonic() >= next_tree:
                next_tree += SECONDS_BETWEEN_TREES
                total = sum(_megabytes(pid, "smaps_rollup", "Pss") for pid in tree(process.pid))
                usage.tree_megabytes = max(usage.tree_megabytes, total)
    finally:
        os.close(ended)
    usage.seconds = time.monotonic() - began
    process.wait()
    return usage
