"""The canary runs on a GPU. CANARY_DEVICE=cpu checks the suite itself on a machine without one."""

import os

import pytest

# cuBLAS reads this when it starts, and is not deterministic without it.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")

import torch


@pytest.fixture(scope="session")
def device():
    device = torch.device(os.environ.get("CANARY_DEVICE", "cuda"))
    if device.type == "cuda" and not torch.cuda.is_available():
        pytest.fail("torch sees no GPU", pytrace=False)
    return device


@pytest.fixture(autouse=True)
def _exact_and_repeatable():
    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    # TF32 would give float32 the error of float16.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
