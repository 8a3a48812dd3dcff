"""`torchdog doctor`."""

import json
import subprocess

import fake_gpus
from harness import TORCHDOG, evaluate

# As much of torch as the self-test uses.
TORCH = """
    import types, gpus, kit
    state = types.SimpleNamespace(asleep=False, dead=False)
    def synchronize():
        if state.asleep:
            kit.native.hipDeviceSynchronize()
        if state.dead:
            raise RuntimeError("HIP error: device-side assert triggered")
    class Tensor:
        def __getitem__(self, index):
            state.dead = True
            return self
        cpu = staticmethod(synchronize)
        def sum(self): return self
        def item(self): return 8
    def zeros(*_, device): return Tensor()
    ones = tensor = zeros
    cuda = types.SimpleNamespace(
        is_initialized=lambda: True,
        synchronize=synchronize,
        _sleep=lambda cycles: setattr(state, "asleep", True),
    )
    """


def doctor(project, *options):
    words = [TORCHDOG, "doctor", "--json", "--python", project.python, *options]
    done = subprocess.run(words, cwd=project.path, env=project.env, stdout=subprocess.PIPE)
    return done.returncode, {check["name"]: check for check in json.loads(done.stdout)["checks"]}


def statuses(checks, *names):
    return [checks[name]["status"] for name in names]


def test_capture_is_tried_on_the_real_interpreter(any_project):
    status, checks = doctor(any_project)
    readable = evaluate(any_project.python, "(3, 10) <= sys.version_info < (3, 15)") == "True"
    assert status == 0
    assert statuses(checks, "Python", "pytest", "Native frames", "Crash capture") == ["ok"] * 4
    assert checks["Python frames"]["status"] == ("ok" if readable else "missing")
    assert any_project.survivors() == []


def test_an_interpreter_that_cannot_load_the_shim_is_found_out(project):
    wrapper = project.write("python", f'#!/bin/sh\nunset LD_PRELOAD\nexec {project.python} "$@"')
    wrapper.chmod(0o755)
    project.python = wrapper
    check = doctor(project)[1]["Crash capture"]
    assert check["status"] == "missing"
    assert "LD_PRELOAD" in check["remedy"]


def test_no_gpu_is_broken_only_if_one_is_needed(project):
    assert doctor(project)[1]["GPUs"]["status"] == "missing"
    status, checks = doctor(project, "--require-gpu")
    assert (status, checks["GPUs"]["status"]) == (3, "broken")
    assert doctor(project, "--self-test")[0] == 3


def test_each_gpu_is_probed(project):
    fake_gpus.amd(project, "gfx942 gfx1201")
    project.write("gpu1", "wrong")
    result = project.torchdog("doctor", "--python", project.python)
    lines = [" ".join(line.split()) for line in result.output.splitlines()]
    assert result.status == 3
    assert "ok GPU 0 health Fake Radeon 0, gfx942, 0000:10:00.0, 16384 MB" in lines
    assert any(
        line.startswith("broken GPU 1 health") and "came back wrong" in line for line in lines
    )


def test_the_self_test_says_which_paths_worked(project):
    fake_gpus.amd(project, "gfx942")
    fake_gpus.torch(project, "2.10.0+rocm7.14.0", source=TORCH)
    project.env["TORCHDOG_STALL_TIMEOUT"] = "3s"
    status, checks = doctor(project, "--self-test")
    names = [f"Self-test: {name}" for name in ("hang", "kernel", "fault", "recovery")]
    assert (status, statuses(checks, *names)) == (0, ["ok", "missing", "ok", "ok"])
    assert checks["Self-test: fault"]["detail"] == "v1 gpu_fault: gpu_assert"


def test_a_self_test_that_proves_nothing_is_not_green(project):
    fake_gpus.amd(project, "gfx942")
    fake_gpus.torch(project, "2.10.0+rocm7.14.0")
    status, checks = doctor(project, "--self-test")
    assert (status, checks["Self-test: hang"]["status"]) == (3, "broken")
