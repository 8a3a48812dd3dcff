"""A kernel's assertion must reach the host. Where the driver loses it, the child waits for ever."""

import subprocess
import sys

import torch

OUT_OF_BOUNDS = """
import sys, torch
values = torch.zeros(4, device=sys.argv[1])
index = torch.tensor([4], device=sys.argv[1])
print("launching", flush=True)
values[index].cpu()
"""


def test_an_assert_in_a_child_ends_the_child_alone(device):
    # No timeout: if it hangs, torchdog should find the child still there.
    child = subprocess.run(
        [sys.executable, "-c", OUT_OF_BOUNDS, str(device)], capture_output=True, text=True
    )
    assert "launching" in child.stdout, child.stderr
    assert child.returncode != 0
    assert torch.ones(8, device=device).sum().item() == 8
