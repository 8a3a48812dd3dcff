"""Recurrent layers, whose kernels MIOpen and cuDNN choose by batch size, hidden size and type."""

import pytest
import torch
from compare import assert_matches_cpu, name_of
from torch import nn

LAYERS = [nn.LSTM, nn.GRU, nn.RNN]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=name_of)
@pytest.mark.parametrize("hidden", [16, 128, 257], ids="hidden{}".format)
@pytest.mark.parametrize("batch", [1, 32, 101, 512], ids="batch{}".format)
@pytest.mark.parametrize("layer", LAYERS)
def test_matches_the_cpu(device, layer, batch, hidden, dtype):
    module = layer(input_size=24, hidden_size=hidden, num_layers=2, batch_first=True)
    assert_matches_cpu(module, torch.randn(batch, 6, 24), device, dtype)


@pytest.mark.parametrize("bidirectional", [False, True], ids=["one_way", "both_ways"])
@pytest.mark.parametrize("layer", LAYERS)
def test_moves_to_the_device_with_its_weights(device, layer, bidirectional):
    """The move packs the weights into one buffer, which is the library's first call."""
    module = layer(10, 20, num_layers=2, bidirectional=bidirectional)
    before = {name: weight.clone() for name, weight in module.state_dict().items()}
    for name, weight in module.to(device).state_dict().items():
        assert weight.device.type == device.type
        assert torch.equal(weight.cpu(), before[name])
