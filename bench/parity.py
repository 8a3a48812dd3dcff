"""Compares torchdog with plain pytest on PyTorch's own tests. Exits with 1 if they differ.

torchdog runs three times, with default timeouts: cold, with history, and with a hang and a
segfault put into two tests that pass.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import Suite, build_kit, parser, print_table

FILES = ["test_nn.py", "test_autograd.py", "test_view_ops.py", "test_type_promotion.py"]
INJECTOR = """
import os, kit, pytest

@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    if item.nodeid == os.environ.get("HANG_IN"): kit.native.hipDeviceSynchronize()
    if item.nodeid == os.environ.get("CRASH_IN"): kit.native.kit_write_to(None)
"""


def timed(process: subprocess.Popen[bytes]) -> str:
    began = time.monotonic()
    process.wait()
    return f"{time.monotonic() - began:.0f} s"


def summary(outcomes: dict[str, str]) -> str:
    counts = Counter(outcomes.values()).most_common()
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts)


def differences(expected: dict[str, str], actual: dict[str, str]) -> list[str]:
    return [
        f"{test}: expected {expected.get(test)}, got {actual.get(test)}"
        for test in sorted({*expected, *actual})
        if expected.get(test) != actual.get(test)
    ]


def compare(options: argparse.Namespace, folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    # These two, and running in our own folder, leave the checkout as it was.
    suite = Suite(options, folder, {**build_kit(folder), "PYTHONDONTWRITEBYTECODE": "1"})
    args = ["-p", "no:cacheprovider", "-p", "injector", "-k", options.k]
    args += [str(options.pytorch.resolve() / "test" / file) for file in options.files or FILES]
    (folder / "injector.py").write_text(INJECTOR)

    took = timed(suite.pytest("-q", "-p", "plain_outcomes", *args, KIT_PROJECT=str(folder)))
    saved = folder / ".plain.json"
    plain: dict[str, str] = json.loads(saved.read_text()) if saved.exists() else {}
    passed = [test for test, outcome in plain.items() if outcome == "passed"]
    if len(passed) < 2:
        sys.exit((folder / "pytest.log").read_text())
    hang, crash = passed[len(passed) // 3], passed[len(passed) * 2 // 3]

    rows = [["Plain pytest", summary(plain), "", took]]
    same = True
    for name, env, changes in (
        ("cold", {}, {}),
        ("with history", {}, {}),
        ("injected", {"HANG_IN": hang, "CRASH_IN": crash}, {hang: "hung", crash: "crashed"}),
    ):
        took = timed(suite.torchdog(name, "--", *args, **env))
        results = suite.results(name)
        outcomes = {test["id"]: test["outcome"] for test in results["tests"]}
        wrong = differences({**plain, **changes}, outcomes)
        blamed = [incident["test"] for incident in results["incidents"]]
        if Counter(blamed) != Counter(list(changes)):
            wrong.append(f"expected incidents in {list(changes)}, got them in {blamed}")
        for line in wrong:
            print(f"{name}: {line}", flush=True)
        rows.append([f"torchdog, {name}", summary(outcomes), str(len(wrong)), took])
        same &= not wrong
    print_table(["Run", "Outcomes", "Differences", "Wall time"], rows)
    return same


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("pytorch", type=Path, help="a checkout that matches the installed torch")
    arguments.add_argument("files", nargs="*", help=f"in its test/ (default: {' '.join(FILES)})")
    arguments.add_argument("-k", default="not large", help="the large tests need over 18 GB")
    arguments.add_argument("--keep", type=Path, help="a new folder for the logs and run folders")
    options = arguments.parse_args()
    if options.keep and options.keep.exists():
        arguments.error(f"{options.keep} exists, and its history would warm the cold run")
    with tempfile.TemporaryDirectory() as folder:
        return int(not compare(options, Path(options.keep or folder).resolve()))


if __name__ == "__main__":
    sys.exit(main())
