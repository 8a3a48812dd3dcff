"""Compares a module on the device with the same module in float64 on the CPU."""

import copy

import pytest
import torch

# Of the largest value, for results that add up hundreds of rounded terms.
TOLERANCE = {torch.float32: 1e-3, torch.float16: 2e-2, torch.bfloat16: 1e-1}


def name_of(dtype):
    return str(dtype).partition(".")[2]


def results(module, inputs):
    """The output, and the gradient of the input and of each parameter."""
    inputs = inputs.clone().requires_grad_()
    output = module(inputs)
    output = output[0] if isinstance(output, tuple) else output
    output.double().square().sum().div(len(inputs)).backward()
    gradients = {f"gradient of {name}": weight.grad for name, weight in module.named_parameters()}
    return {"output": output.detach(), "gradient of the input": inputs.grad, **gradients}


def assert_matches_cpu(module, inputs, device, dtype):
    if device.type == "cpu" and dtype == torch.float16:
        pytest.skip("older versions of torch have no float16 on the CPU")
    if device.type == "cuda" and dtype == torch.bfloat16 and not torch.cuda.is_bf16_supported():
        pytest.skip("this GPU has no bfloat16")
    # Both sides start from the same rounded values, so only the arithmetic can differ.
    module, inputs = module.to(dtype), inputs.to(dtype)
    expected = results(copy.deepcopy(module).double(), inputs.double())
    actual = results(module.to(device), inputs.to(device))
    for name, wanted in expected.items():
        error = (actual[name].cpu().double() - wanted).abs().max() / wanted.abs().max()
        assert error <= TOLERANCE[dtype], f"the {name} is off by {error:.1e} of its largest value"
