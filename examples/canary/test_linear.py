"""Low-precision linear layers, which go through hipBLASLt or cuBLASLt when they have a bias."""

import pytest
import torch
from compare import assert_matches_cpu, name_of
from torch import nn


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=name_of)
@pytest.mark.parametrize("bias", [False, True], ids=["plain", "bias"])
@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(1, 64, 64), (128, 1024, 512), (77, 333, 129), (2048, 16, 8)]
)
def test_matches_the_cpu(device, rows, inputs, outputs, bias, dtype):
    assert_matches_cpu(nn.Linear(inputs, outputs, bias), torch.randn(rows, inputs), device, dtype)
