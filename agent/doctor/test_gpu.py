"""For `torchdog doctor --self-test`: hangs the GPU, faults it, then uses it."""

import torch


def test_hang() -> None:
    torch.cuda._sleep(1 << 60)
    torch.cuda.synchronize()


def test_fault() -> None:
    torch.zeros(4, device="cuda")[torch.tensor([4], device="cuda")].cpu()


def test_recovery() -> None:
    assert torch.ones(8, device="cuda").sum().item() == 8
