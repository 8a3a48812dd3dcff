"""How often triage attributes planted causes rightly, in seeded histories.

Each history has 30 nightlies of 12 variants on 12 runners, and a twentieth of its jobs are missing.
Its runs are made up, and go through `torchdog upload` into a real server.
"""

from __future__ import annotations

import json
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from common import ROOT, Server, parser, print_table

sys.path.insert(0, str(ROOT / "tests/e2e"))
from histories import Bad, MadeUp, nightly, variant

NIGHTS = 30
ARCHES = ["gfx942", "gfx1151", "gfx1201"]
SYSTEMS = ["linux", "windows"]
TORCHES = ["2.10.0", "2.11.0"]
STRAY = 0.003  # How often a regression's signature also strikes where it should not.


@dataclass
class Job:
    night: int
    labels: dict[str, str]
    packages: dict[str, str]


@dataclass
class Cause:
    kind: str
    name: str
    rate: Callable[[Job], float]
    factors: set[str]  # That should be named.
    verdicts: set[str]  # That would be right.
    since: int | None = None

    @property
    def tests(self) -> list[str]:
        return [f"test_{self.name}.py::test_{n}" for n in range(5 if self.kind == "runner" else 1)]


def make_jobs(chance: random.Random) -> list[Job]:
    jobs = []
    upgrades = {f"package{n}": chance.randrange(1, 3 * NIGHTS) for n in range(40)}
    for night, arch, system, torch in product(range(NIGHTS), ARCHES, SYSTEMS, TORCHES):
        runner = f"{arch}-{system}-{chance.randrange(2)}"
        packages = {name: "2.0" if night >= day else "1.0" for name, day in upgrades.items()}
        packages["unpinned"] = chance.choice(["1.9", "1.10"])
        if chance.random() >= 0.05:
            jobs.append(Job(night, variant(night, arch, torch, os=system, runner=runner), packages))
    return jobs


def regression(chance: random.Random, kind: str, name: str, rate: float) -> Cause:
    since = chance.randrange(3, NIGHTS - 5)
    choices = {"arch": ARCHES, "os": SYSTEMS, "torch": TORCHES}
    where = {
        key: chance.choice(choices[key])
        for key in chance.sample(list(choices), chance.randrange(3))
    }

    def rate_in(job: Job) -> float:
        meets = all(job.labels[key].startswith(value) for key, value in where.items())
        return rate if meets and job.night >= since else STRAY

    verdicts = {"new", "known"} if rate == 1 else {"new", "known", "flaky"}
    return Cause(kind, name, rate_in, {"rocm", *where}, verdicts, since)


def flake(chance: random.Random, name: str) -> Cause:
    rate = chance.uniform(0.02, 0.2)
    return Cause("flake", name, lambda job: rate, set(), {"flaky"})


def plant(chance: random.Random) -> list[Cause]:
    runner = f"{chance.choice(ARCHES)}-{chance.choice(SYSTEMS)}-0"
    harm = chance.uniform(0.08, 0.4)
    return [
        *(regression(chance, "regression", f"regression_{c}", 1) for c in "abcd"),
        regression(chance, "intermittent regression", "intermittent", 0.7),
        *(flake(chance, f"flake_{c}") for c in "abc"),
        Cause(
            "package",
            "package",
            lambda job: job.packages["unpinned"] == "1.10",
            {"unpinned"},
            {"new", "known"},
        ),
        Cause(
            "runner",
            "runner",
            lambda job: harm if job.labels["runner"] == runner else 0,
            {"runner"},
            {"infrastructure"},
        ),
    ]


def run_job(chance: random.Random, job: Job, causes: list[Cause]) -> MadeUp:
    results: dict[str, str | Bad] = {}
    for cause in causes:
        for test in cause.tests:
            is_bad = chance.random() < cause.rate(job)
            results[test] = Bad("failure", f"Error: {cause.name}") if is_bad else "passed"
            if chance.random() < 0.02:
                results[test] = "skipped"
    return MadeUp(f"nightly-{job.night}", job.labels, results, job.packages)


def is_attributed(cause: Cause, problem: Any, runs: list[tuple[Job, MadeUp]]) -> bool:
    """It names the planted factors, in no more clauses, and the right first nightly."""
    clauses = [{one["factor"] for one in clause["any_of"]} for clause in problem["separators"]]
    if len(clauses) != len(cause.factors) or not all(c & cause.factors for c in clauses):
        return False
    if cause.kind == "flake":
        return bool(problem["flaky"])
    if cause.since is None:
        return True
    first = min(
        job.night
        for job, run in runs
        if cause.rate(job) > STRAY and isinstance(run.results[cause.tests[0]], Bad)
    )
    return bool(problem["first_bad_rocm"] == nightly(first))


def judge(options: Any, seed: int, folder: Path) -> Iterator[tuple[str, str, bool]]:
    chance = random.Random(seed)
    causes = plant(chance)
    runs = [(job, run_job(chance, job, causes)) for job in make_jobs(chance)]
    folders = [run.write(folder) for _, run in chance.sample(runs, len(runs))]
    with Server(options, folder / "data") as server:
        upload = [options.torchdog, "upload", "--server", server.grpc, *folders]
        subprocess.run(upload, check=True, stdout=subprocess.DEVNULL)
        problems = json.loads(server.get("/api/v1/problems"))["problems"]
        last = json.loads(server.get(f"/api/v1/runs/nightly-{NIGHTS - 1}/verdicts?limit=1000"))
    for cause in causes:
        signature = f"v1 failure: Error: {cause.name}"
        problem = next((one for one in problems if one["signature"] == signature), None)
        is_right = problem is not None and is_attributed(cause, problem, runs)
        if options.verbose and not is_right:
            print(seed, cause.name, cause.factors, cause.since and nightly(cause.since), end=": ")
            print(problem and (problem["first_bad_rocm"], problem["flaky"], problem["separation"]))
        yield cause.kind, "problem", is_right
        for finding in last["findings"]:
            if finding["signature"] == signature:
                yield cause.kind, "verdict", finding["verdict"] in cause.verdicts


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, nargs=2, default=[0, 40], metavar=("FROM", "TO"))
    arguments.add_argument("--verbose", action="store_true", help="show each wrong attribution")
    options = arguments.parse_args()
    scores: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(*options.seeds):
        with tempfile.TemporaryDirectory() as folder:
            for kind, what, is_right in judge(options, seed, Path(folder)):
                scores[kind][what].append(is_right)
    for what in "problem", "verdict":
        scores["all"][what] = [right for score in list(scores.values()) for right in score[what]]

    def share(rights: list[bool]) -> str:
        return f"{sum(rights)} of {len(rights)} ({sum(rights) / len(rights):.1%})" if rights else ""

    rows = [[kind, share(s["problem"]), share(s["verdict"])] for kind, s in scores.items()]
    print_table(["Planted", "Attributed rightly", "Right verdicts on the last night"], rows)


if __name__ == "__main__":
    main()
