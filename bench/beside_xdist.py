"""Runs PyTorch's own tests in two jobs under torchdog and xdist, healthy and then with five hangs
and five crashes put in. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from pytorch_suite import PytorchSuite, add_arguments, differences, injecting, summary
from usage import Usage, measure, median_of

from common import parser, print_table

FILES = [
    "test_view_ops.py",
    "test_type_promotion.py",
    "test_indexing.py",
    "test_shape_ops.py",
    "test_sort_and_select.py",
    "test_scatter_gather_ops.py",
    "test_namedtensor.py",
    "nn/test_parametrization.py",
]
MODES = ["load", "loadscope", "loadfile", "worksteal"]
MODE_FOR_FAULTS = "worksteal"  # With `loadfile`, the session ended at the second death.
JOBS = 2
FAULTS_OF_EACH_KIND = 5
THEROCK_TIMEOUT = 900
MOST_SECONDS_LOST = 30


def xdist(suite: PytorchSuite, mode: str, *args: str, **env: str) -> Usage:
    words = [f"-n{JOBS}", f"--dist={mode}", "--junitxml=junit.xml", *args, *suite.plain_args]
    return measure(suite.pytest(*words, **env))


def torchdog(suite: PytorchSuite, **env: str) -> Usage:
    return measure(suite.torchdog("run", f"--jobs={JOBS}", "--retries=1", "--", *suite.args, **env))


def check(suite: PytorchSuite, expected: dict[str, str]) -> None:
    if wrong := differences(expected, suite.outcomes("run")):
        sys.exit("\n".join(wrong))


def compare(options: argparse.Namespace, suite: PytorchSuite) -> bool:
    modes, starts = options.mode or MODES, ["cold", "with history"]
    usages = defaultdict(list)
    for _ in range(options.rounds):
        for mode in modes:
            usages[mode].append(xdist(suite, mode))
        outcomes = suite.plain_outcomes()
        shutil.rmtree(suite.cache, ignore_errors=True)
        for start in starts:
            usages[start].append(torchdog(suite))
            check(suite, outcomes)
    theirs, ours = ({name: median_of(usages[name]) for name in names} for names in (modes, starts))
    named = {f"xdist, `{mode}`": usage for mode, usage in theirs.items()}
    named |= {f"torchdog, {name}": usage for name, usage in ours.items()}
    print_table(
        [summary(outcomes), "Wall time", "Peak memory of all processes"],
        [
            [name, f"{it.seconds:.1f} s", f"{it.tree_megabytes:,.0f} MB"]
            for name, it in named.items()
        ],
    )
    best = min(theirs.values(), key=lambda it: it.seconds)
    ahead = all(
        it.seconds < best.seconds and it.tree_megabytes < best.tree_megabytes
        for it in ours.values()
    )

    passed = sorted(test for test, outcome in outcomes.items() if outcome == "passed")
    spacing = len(passed) // (2 * FAULTS_OF_EACH_KIND)
    chosen = passed[spacing // 2 :: spacing][: 2 * FAULTS_OF_EACH_KIND]
    hangs, crashes = chosen[::2], chosen[1::2]
    env = injecting(hangs, crashes)

    # The signal method cannot interrupt native code, and would wait for ever.
    timeout = f"--timeout={options.timeout}", "--timeout-method=thread"
    scaled = xdist(suite, MODE_FOR_FAULTS, *timeout, "--max-worker-restart=100", **env)
    their_deaths = (suite.folder / "pytest.log").read_text().count("] node down: ")
    if their_deaths != len(chosen):
        sys.exit((suite.folder / "pytest.log").read_text())
    their_loss = JOBS * (scaled.seconds - best.seconds)
    their_real_loss = their_loss + len(hangs) * (THEROCK_TIMEOUT - options.timeout)

    faulty = torchdog(suite, **env)
    check(suite, outcomes | dict.fromkeys(hangs, "hung") | dict.fromkeys(crashes, "crashed"))
    our_deaths = len(suite.results("run")["incidents"])
    our_loss = JOBS * (faulty.seconds - ours["with history"].seconds)

    rows = [
        (
            f"xdist, timeout {options.timeout} s",
            f"{scaled.seconds:.0f} s",
            their_deaths,
            their_loss,
        ),
        (f"The same, reckoned at {THEROCK_TIMEOUT} s", "", their_deaths, their_real_loss),
        ("torchdog, with history", f"{faulty.seconds:.0f} s", our_deaths, our_loss),
    ]
    print_table(
        ["With hangs and crashes", "Wall time", "Attempts that died", "Worker time lost for each"],
        [[name, took, str(died), f"{lost / died:.0f} s"] for name, took, died, lost in rows],
    )
    return ahead and our_loss / our_deaths <= MOST_SECONDS_LOST


def main() -> int:
    arguments = parser(__doc__)
    add_arguments(arguments, FILES)
    arguments.add_argument("--mode", choices=MODES, action="append", help="(default: all)")
    arguments.add_argument("--rounds", type=int, default=3, help="of the healthy runs")
    arguments.add_argument("--timeout", type=int, default=20, help="for pytest-timeout")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return int(not compare(options, PytorchSuite(options, options.keep or Path(folder))))


if __name__ == "__main__":
    sys.exit(main())
