"""Compares one run with another of a tenth of its tests. Exits with 1 if a test costs more."""

from __future__ import annotations

import argparse
import sys
import tempfile
from dataclasses import astuple
from pathlib import Path

from usage import Usage, measure, median_of

from common import Suite, parser, print_table

TIMES_LARGER = 10


def run(options: argparse.Namespace, count: int) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        suite = Suite.of_empty_tests(options, Path(folder), count)
        usage = measure(suite.torchdog("run", "--jobs=2"))
        suite.check_passed(count)
    return usage


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("--tests", type=int, default=40_000, help="in the smaller run")
    arguments.add_argument("--rounds", type=int, default=3)
    options = arguments.parse_args()
    counts = options.tests, TIMES_LARGER * options.tests
    rounds = [[run(options, count) for count in counts] for _ in range(options.rounds)]
    small, large = (astuple(median_of(usages)) for usages in zip(*rounds))
    growth = [after / before for before, after in zip(small, large)]
    rows = [
        [f"{count:,}", f"{seconds:.1f} s", f"{own:,.0f} MB", f"{tree:,.0f} MB"]
        for count, (seconds, own, tree) in zip(counts, (small, large))
    ]
    print_table(
        ["Empty tests, two jobs", "Wall time", "Supervisor's peak memory", "With its workers"],
        [*rows, ["Growth", *(f"{times:.2f} x" for times in growth)]],
    )
    return int(max(growth) > TIMES_LARGER)


if __name__ == "__main__":
    sys.exit(main())
