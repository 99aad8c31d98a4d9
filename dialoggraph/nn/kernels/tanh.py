"""A faster tanh for a few CPU cores, where one thread of NumPy's does the work of about ten of torch's."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

MOST_THREADS = 4


def tanh_into(x: Tensor, out: Tensor) -> Tensor:
    """Write ``tanh(x)`` into ``out``, which may be ``x`` itself, and return it. There is no autograd."""
    if not x.is_cpu or x.dtype == torch.float64 or torch.get_num_threads() > MOST_THREADS:
        return torch.tanh(x, out=out)
    values = x.detach().float().numpy()
    if out.dtype == torch.float32:
        np.tanh(values, out=out.detach().numpy())
        return out
    return out.copy_(torch.from_numpy(np.tanh(values, out=values)))


def tanh_(x: Tensor) -> Tensor:
    """Return ``x.tanh_()``."""
    return x.tanh_() if torch.compiler.is_compiling() else _Tanh.apply(x)


class _Tanh(torch.autograd.Function):
    # bf16 goes through fp32, in parts that stay in the CPU's cache.
    PART = 2**18

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        for part in x.view(-1).split(_Tanh.PART) if x.is_cpu else [x]:
            tanh_into(part, part)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(d_output, *ctx.saved_tensors)
