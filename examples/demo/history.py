"""Usage: python3 history.py FOLDER [NIGHTS]

Writes a run folder for each of some made-up nights, for `torchdog upload`. Nothing in them was
measured, and every run, suite and runner has "made-up" in its name.
"""

import random
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import incidents
from journals import Journal, pairs, write

MACHINES = {
    "gfx942": "linux",
    "gfx950": "linux",
    "gfx1201": "linux",
    "gfx1101": "windows",
    "gfx1151": "windows",
}
RELEASES = [9, 10, 11, 12]

SCAN = "made_up/test_cuda.py::TestCuda::test_cumsum_in_subprocess"
DDP = "made_up/distributed/test_ddp.py::TestDDP::test_checkpoint_every_step"
CONV = "made_up/test_nn.py::TestNN::test_conv3d_groups"
LSTMS = [f"made_up/test_nn.py::TestNN::test_lstm_batch_{size}" for size in (128, 256, 512)]
SVD = "made_up/test_linalg.py::TestLinalg::test_svd_lowrank"
EVENT = "made_up/test_cuda.py::TestCuda::test_event_timing"
COMPILE = "made_up/inductor/test_compile.py::TestCompile::test_resnet_autotune"


def make_suite():
    classes = {
        "made_up/test_ops.py::TestOps": (
            "add addmm bmm cat cumsum gather index_put softmax sort topk"
        ),
        "made_up/test_nn.py::TestNN": "batchnorm conv2d dropout embedding layer_norm",
        "made_up/test_cuda.py::TestCuda": "allocator copy graphs pinned_memory",
        "made_up/test_linalg.py::TestLinalg": "cholesky eigh lu qr",
        "made_up/inductor/test_compile.py::TestCompile": "fusion pointwise reduction",
        "made_up/distributed/test_ddp.py::TestDDP": "all_gather broadcast",
    }
    files = {}
    for place, names in classes.items():
        types = ("float32", "bfloat16", "complex64")
        tests = [f"{place}::test_{name}_{dtype}" for name in names.split() for dtype in types]
        files[place.partition("::")[0]] = tests
    for test in [SCAN, DDP, CONV, *LSTMS, SVD, EVENT, COMPILE]:
        files[test.partition("::")[0]].insert(-3, test)
    return files


@dataclass
class Job:
    age: int  # In nights.
    arch: str
    minor: int  # Of torch.

    def __post_init__(self):
        self.started = int(time.time()) - 5 * 3600 - self.age * 86400
        self.day = time.strftime("%Y%m%d", time.gmtime(self.started))
        self.dice = random.Random(f"{self.age} {self.arch} {self.minor}")

    def start(self):
        rocm = f"7.14.0a{self.day}"
        versions = {"torch": f"2.{self.minor}.0+rocm{rocm}", "rocm": rocm, "python": "3.12"}
        machine = {"arch": self.arch, "os": MACHINES[self.arch], "suite": "made-up"}
        runner = f"made-up-{self.arch}-{self.dice.randint(1, 3)}"
        packages = {
            "numpy": "2.3.1",
            "rocprim": "4.1.0" if self.age > 0 else "4.2.0",
            "miopen": "3.5.0" if self.age > 6 else "3.5.1",
        }
        environment = {
            "versions": pairs(versions),
            "packages": pairs(packages),
            "variables": pairs({"PYTORCH_TEST_WITH_ROCM": "1"}),
            "cpus": 32,
            "memory_bytes": 256 * 2**30,
            "gpus": {"devices": [{"name": "Made-up GPU", "arch": self.arch}]},
        }
        return {
            "id": f"made-up-{self.day}-{self.arch}-{self.minor}",
            "run_key": f"made-up-nightly-{self.day}",
            "unix_time_s": self.started,
            "labels": pairs(versions | machine | {"runner": runner}),
            "environment": environment,
        }


def error(test, message):
    file, _, name = test.split("::")
    details = (
        f"    def {name}(self):\n>       self.check(device='cuda')\nE       {message}\n\n{file}:88"
    )
    return {"outcome": "failed", "message": message, "details": details}


def trouble(job, test):
    """What goes wrong in a test's first attempt, if anything does."""
    if test == SCAN and job.age == 0 and job.arch in ("gfx942", "gfx950") and job.minor >= 11:
        return {"outcome": "hung", "seconds": 410, "incident": incidents.stuck_kernel(test)}
    if test == DDP and job.arch == "gfx942" and job.minor == 12 and job.age % 5 == 4:
        return {"outcome": "hung", "seconds": 340, "incident": incidents.missing_rank(test)}
    if test == CONV and job.arch == "gfx1151" and job.minor == 9 and job.age <= 12:
        return {"outcome": "crashed", "incident": incidents.bad_pointer(test)}
    if test in LSTMS and job.arch == "gfx1201" and job.minor >= 11 and job.age <= 6:
        return error(test, "RuntimeError: miopenStatusBadParm")
    if test == SVD and 14 <= job.age <= 15:
        return error(test, "AssertionError: Tensor-likes are not close!")
    if test.endswith("complex64") and test.startswith(("inductor", "distributed")):
        return {"outcome": "skipped", "seconds": 0.001, "message": "complex types are unsupported"}
    return {}


def run(job):
    files = make_suite()
    journal = Journal(job.start(), files)
    for number, tests in enumerate(files.values()):
        if (job.age % 9, job.arch, job.minor, number) == (0, "gfx1101", 10, 3):
            journal.finish("cut_off", "the runner was shut down")
            return journal
        journal.start_file(import_s=job.dice.uniform(8, 20))
        for test in tests:
            usual = random.Random(test).lognormvariate(2, 0.9)
            if test == COMPILE:
                usual = 60 if job.age > 0 or job.minor < 12 else 260
            seconds = usual * job.dice.uniform(0.85, 1.15)
            if test == EVENT and job.age != 0 and job.dice.random() < 0.06:
                journal.attempt(
                    test, seconds=seconds, **error(test, "TimeoutError: event 3 is late")
                )
            journal.attempt(test, **{"outcome": "passed", "seconds": seconds} | trouble(job, test))
    journal.finish()
    return journal


def main(folder, nights="21"):
    for age in range(int(nights)):
        jobs = [Job(age, arch, minor) for arch in MACHINES for minor in RELEASES]
        jobs = [job for job in jobs if (job.arch, job.minor) != ("gfx950", 9)]
        write(Path(folder) / jobs[0].day, map(run, jobs))


if __name__ == "__main__":
    main(*sys.argv[1:])
