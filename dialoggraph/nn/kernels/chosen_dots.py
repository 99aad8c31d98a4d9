"""Dot products with chosen rows of a table. A round has 100 candidates, and its batch's table over 10,000 texts."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from dialoggraph.nn.kernels.sums import sum_by_key

_VALUES_IN_CACHE = 2**17


def chosen_dots(states: Tensor, table: Tensor, rows: Tensor) -> Tensor:
    """Return the dot products ``[B, K]`` of each state with its chosen rows. Equal rows give exactly equal results.

    Args:
        states: The states, ``[B, H]``.
        table: The vectors to choose from, ``[T, H]``.
        rows: The K rows of the table for each state, ``[B, K]``.
    """
    return _ChosenDots.apply(states, table, rows)


class _ChosenDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, table: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(states, table, rows)
        count = max(1, _VALUES_IN_CACHE // max(rows.size(1) * table.size(1), 1)) if table.is_cpu else len(rows)
        parts = zip(states.split(count), rows.split(count), strict=True)
        return torch.cat([F.embedding(chosen, table).mul_(own.unsqueeze(1)).sum(dim=2) for own, chosen in parts])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_dots: Tensor) -> tuple[Tensor, Tensor, None]:
        states, table, rows = ctx.saved_tensors
        d_states = F.embedding_bag(rows, table, mode="sum", per_sample_weights=d_dots.contiguous())
        owners = torch.arange(rows.numel(), device=rows.device) // rows.size(1)
        return d_states, sum_by_key(states, rows.flatten(), len(table), owners, d_dots.flatten()), None
