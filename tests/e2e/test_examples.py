"""The suites in examples/, with the real torch."""

from harness import ROOT


def run(project, name, *options, **keywords):
    suite = ROOT / "examples" / name
    return project.run(
        "--stall-timeout", "20s", "--", suite, "-p", "no:cacheprovider", *options, **keywords
    )


def test_the_canary_passes_on_the_cpu(torch_project):
    variables = {"CANARY_DEVICE": "cpu", "OMP_NUM_THREADS": "1"}
    result = run(
        torch_project, "canary", "-k", "batch1-hidden16 or moves or assert or 77", env=variables
    )
    assert result.status == 0
    assert result.json["counts"]["passed"] >= 15


def test_the_canary_is_red_without_a_gpu(torch_project):
    hidden = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}
    result = run(torch_project, "canary", "-k", "assert", env=hidden)
    assert (result.status, result.json["counts"]) == (1, {"error": 1})
