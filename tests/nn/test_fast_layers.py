"""Each faster stand-in gives what torch gives."""

import pytest
import torch
from torch import nn

from dialoggraph.nn.kernels.layers import GRUCell, Linear
from dialoggraph.nn.kernels.tanh import tanh_, tanh_into

DTYPES = [torch.float32, torch.bfloat16, torch.float64]


@pytest.mark.parametrize("dtype", DTYPES)
def test_tanh_of_strided_rows_leaves_them_as_they_were(dtype):
    x = torch.tensor([[0, 1e-30, -1e-3, 7], [-0.6, 40, -torch.inf, 7]], dtype=dtype)
    before = x.clone()
    torch.testing.assert_close(tanh_into(x[:, :3], x.new_empty(2, 3)), x[:, :3].tanh())
    assert torch.equal(x, before)


@pytest.mark.parametrize("dtype", DTYPES)
def test_tanh_in_place_has_torchs_gradient(dtype):
    x = torch.linspace(-3, 3, 600_000, dtype=dtype, requires_grad=True)
    both = tanh_(x.clone()), x.tanh()
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in both), atol=1e-2, rtol=1e-5)


@pytest.mark.parametrize("rows", [0, 1, 16, 37])
@pytest.mark.parametrize(("ours", "torchs", "inputs"), [(Linear, nn.Linear, 1), (GRUCell, nn.GRUCell, 2)])
def test_padding_changes_no_value_and_no_gradient(ours, torchs, inputs, rows):
    torch.manual_seed(0)
    layers = ours(5, 5), torchs(5, 5)
    layers[1].load_state_dict(layers[0].state_dict())
    x = torch.randn(inputs, rows, 5, requires_grad=True)
    with torch.autocast("cpu"):
        outputs = [layer(*x) for layer in layers]
    gradients = [torch.autograd.grad(y.sum(), [x, *one.parameters()]) for y, one in zip(outputs, layers, strict=True)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-2)
