"""Puts shared runs through a hundred faults each. Exits with 1 if any lost or miscounted a result.

It needs root, for network namespaces. The faults and the checks are those of tests/e2e/chaos.py.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

from common import ROOT, parser, print_table


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("--faults", type=int, default=100)
    arguments.add_argument("seeds", type=int, nargs="*", default=[1])
    options = arguments.parse_args()
    server = Path(options.torchdog).with_name("torchdog-server")
    env = {
        **os.environ,
        "TEST_TORCHDOG": str(options.torchdog),
        "TEST_TORCHDOG_SERVER": str(server),
    }

    columns = ["on a live run", "agents", "tests", "attempts", "given up"]
    rows = []
    for seed in options.seeds:
        script = [str(ROOT / "tests/e2e/chaos.py"), f"--seed={seed}", f"--faults={options.faults}"]
        played = subprocess.run([options.python, *script], env=env, stdout=subprocess.PIPE)
        if played.returncode != 0:
            print(f"seed {seed} failed", file=sys.stderr)
            return 1
        figures = json.loads(played.stdout)
        rows.append([str(seed), str(options.faults), *(f"{figures[name]:,}" for name in columns)])
    print_table(["Seed", "Faults", *(name.capitalize() for name in columns)], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
