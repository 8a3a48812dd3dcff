"""Errors that leave a process's GPU context dead, and the families of errors."""

import fake_gpus
import pytest

# A context that dies as a real one does: the error comes at the next call, and at every one after.
TORCH = """
    import types
    errors = []
    def synchronize():
        if errors:
            raise RuntimeError(errors[0] if errors[0].startswith("HIP") else errors.pop())
    cuda = types.SimpleNamespace(is_initialized=lambda: True, synchronize=synchronize)
    """
ILLEGAL = "HIP error: an illegal memory access was encountered\nCompile with TORCH_USE_HIP_DSA"
SUITE = """
    import os, kit, pytest, subprocess, sys, torch
    ILLEGAL = {error!r}
    def test_before(): kit.note("before")
    def test_culprit():
        {culprit}
    def test_after():
        torch.synchronize()
        kit.note("after")
    """


def run(project, culprit, *options, torch=TORCH, **keywords):
    fake_gpus.torch(project, "2.10.0+rocm7.14.0", source=torch)
    project.write("test_a.py", SUITE.format(error=ILLEGAL, culprit=culprit))
    return project.run(*options, **keywords)


def workers(project):
    return len({note.pid for note in project.notes()})


@pytest.mark.parametrize(
    "culprit",
    [
        "torch.errors.append(ILLEGAL)",
        "torch.errors.append(ILLEGAL); torch.synchronize()",
        "torch.errors.append(ILLEGAL); pytest.skip('too late')",
        "torch.errors.append(ILLEGAL); assert 0, 'for another reason'",
    ],
)
def test_one_fault_fails_one_test(project, culprit):
    result = run(project, culprit)
    assert (result.status, list(result.outcomes.values())) == (1, ["passed", "failed", "passed"])
    assert workers(project) == 2
    incident = result.incident
    assert (incident["kind"], incident["test"]) == ("gpu_fault", "test_a.py::test_culprit")
    assert incident["signature"] == "v1 gpu_fault: gpu_memory_fault"
    assert "GPU FAULT in test_a.py::test_culprit" in result.output


def test_without_torch_the_errors_own_words_tell(project):
    torch = TORCH.replace("cuda =", "unused =")
    result = run(project, "torch.errors.append(ILLEGAL); torch.synchronize()", torch=torch)
    assert list(result.outcomes.values()) == ["passed", "failed", "passed"]
    assert result.incident["kind"] == "gpu_fault"


def test_a_fault_that_passes_on_retry_is_still_red(project):
    result = run(project, "kit.first_time('x') and torch.errors.append(ILLEGAL)", "--retries", "1")
    assert (result.status, result.outcomes["test_a.py::test_culprit"]) == (1, "flaky")


@pytest.mark.parametrize(
    ("culprit", "outcome"),
    [
        ("torch.errors.append('reported once')", "passed"),
        ("raise RuntimeError(ILLEGAL)", "failed"),
        (
            "subprocess.run([sys.executable, '-c', f'import os; print({ILLEGAL!r}); os.abort()'])",
            "passed",
        ),
    ],
)
def test_a_context_that_lives_is_no_fault(project, culprit, outcome):
    result = run(project, culprit)
    assert (result.outcomes["test_a.py::test_culprit"], result.incidents) == (outcome, [])
    assert workers(project) == 1


def test_a_kernel_that_hangs_after_its_test_returned_is_that_tests(project):
    hang = "torch.cuda.synchronize = kit.native.hipDeviceSynchronize"
    result = run(project, hang, "--stall-timeout", "2s")
    assert list(result.outcomes.values()) == ["passed", "hung", "passed"]
    assert result.incident["cause"] == "gpu_wait"


def test_under_exec_only_the_culprit_has_an_incident(project):
    words = ["--", project.python, "-m", "pytest"]
    result = run(project, "torch.errors.append(ILLEGAL)", *words, command="exec")
    assert (result.incident["kind"], result.incident["test"]) == (
        "gpu_fault",
        "test_a.py::test_culprit",
    )


def test_a_failure_has_a_family_and_users_can_add_their_own(project):
    project.write(
        "test_a.py",
        """
        import kit
        def test_output():
            kit.native.kit_say(b"MIOpen Error: tensor.cpp:120: Lengths must be > 0")
            assert 0
        def test_source():
            raise ValueError  # CUBLAS_STATUS_BAD
        def test_own(): raise OSError("the flux capacitor is dead")
        """,
    )
    config = project.write("c.yaml", "errors: [{family: flux, match: 'flux cap', sticky: true}]")
    result = project.run("--config", config)
    families = [test["attempts"][0].get("family") for test in result.tests.values()]
    assert families == ["miopen", None, "flux"]
    assert result.incident["signature"] == "v1 gpu_fault: flux"


def test_the_runtimes_message_names_the_faulting_kernel(project):
    message = "kit.native.kit_say(b'Kernel Name: _ZN2at6native6gatherEPf')"
    incident = run(project, f"{message}; torch.errors.append(ILLEGAL)").incident
    assert incident["signature"] == "v1 gpu_fault gpu_memory_fault: kernel at::native::gather"
