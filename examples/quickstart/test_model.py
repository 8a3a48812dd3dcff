"""A small model. One test crashes in native code, on purpose."""

from array import array

import pytest
import torch
from torch import nn


@pytest.fixture
def model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 1))


@pytest.mark.parametrize("batch", [1, 7, 64])
def test_output_shape(model, batch):
    assert model(torch.randn(batch, 4)).shape == (batch, 1)


def test_weights_survive_a_checkpoint(model, tmp_path):
    weights = model[0].weight.detach().flatten()
    checkpoint = tmp_path / "weights.bin"
    checkpoint.write_bytes(array("f", weights.tolist()))
    mapped = torch.from_file(str(checkpoint), shared=True, size=len(weights))
    # The bug: opening the file for the next checkpoint empties it under the tensor that maps it.
    with checkpoint.open("wb"):
        assert torch.equal(mapped, weights)


def test_training_lowers_the_loss(model):
    inputs = torch.randn(64, 4)
    targets = inputs.sum(dim=1, keepdim=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    losses = []
    for _ in range(50):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 10
