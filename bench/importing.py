"""The time and memory that `torchdog import` takes, as a log grows and as its tests do."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import parser, print_table

MEGABYTE = 10**6
MOST_GROWTH_MB = 10
STAMP = "2026-03-04T05:06:07.1234567Z "
RESULT = "test_ops.py::TestCommonCUDA::test_compare_cpu_op{}_cuda_float32 PASSED [0.0123s] [ 42%]\n"
OUTPUT = (
    "W0304 05:06:07.123000 4242 torch/_inductor/utils.py:1436] Not enough SMs for max_autotune\n",
    "MIOpen(HIP): Warning [IsEnoughWorkspace] Solver <GemmFwdRest>, workspace required: 1843200\n",
    '  File "/opt/venv/lib/python3.12/site-packages/torch/nn/functional.py", line 2910, in norm\n',
)


def write_log(path: Path, megabytes: int, tests: int) -> None:
    """The tests' results, evenly spread among what they print."""
    output = "".join(STAMP + line for line in OUTPUT)
    with path.open("w") as log:
        log.write(f"{STAMP}=== test session starts ===\n")
        for number in range(tests):
            log.write(STAMP + RESULT.format(number))
            missing = megabytes * MEGABYTE * (number + 1) // tests - log.tell()
            log.write(output * (missing // len(output)))
        log.write(f"{STAMP}=== {tests} passed in 3600.00s ===\n")


def measure(torchdog: str, log: Path) -> tuple[float, float, float]:
    """Wall time, CPU time, and peak resident memory in MB."""
    start = time.monotonic()
    words = [torchdog, "import", str(log), "--overwrite", "--out", str(log.with_name("out"))]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("the import failed")
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    options = parser(__doc__).parse_args()
    rows, peaks = [], []
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "job.log"
        for megabytes, tests in (10, 40_000), (1000, 40_000), (30, 200_000):
            write_log(log, megabytes, tests)
            wall, cpu, peak = measure(options.torchdog, log)
            peaks.append(peak)
            sizes = [f"{megabytes:,} MB", f"{tests:,}"]
            rows.append([*sizes, f"{peak:.0f} MB", f"{cpu:.1f} s", f"{wall:.1f} s"])
    print_table(["Log", "Tests", "Peak resident memory", "CPU time", "Wall time"], rows)
    return int(peaks[1] - peaks[0] > MOST_GROWTH_MB)


if __name__ == "__main__":
    sys.exit(main())
