"""Work on chosen rows of a table, without a copy of them all. A round has 100 candidates, and an image 36 regions."""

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


def chosen_sums(weights: Tensor, table: Tensor, rows: Tensor) -> Tensor:
    """Return the sums ``[B, H]`` of the ``rows`` ``[B, K]`` of a ``table`` ``[T, H]``, times ``weights`` ``[B, K]``."""
    return _ChosenSums.apply(weights.to(table.dtype), table, rows)


class _ChosenDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, table: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(states, table, rows)
        count = max(1, _VALUES_IN_CACHE // max(rows.size(1) * table.size(1), 1)) if table.is_cpu else len(rows)
        # One buffer serves all parts. Fresh ones, with small results between them, would each need new memory.
        buffer = table.new_empty(min(count, len(rows)) * rows.size(1), table.size(1))
        dots = table.new_empty(rows.shape)
        for own, chosen, out in zip(states.split(count), rows.split(count), dots.split(count), strict=True):
            vectors = torch.index_select(table, 0, chosen.flatten(), out=buffer[: chosen.numel()])
            torch.sum(vectors.view(*chosen.shape, table.size(1)).mul_(own.unsqueeze(1)), dim=2, out=out)
        return dots

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_dots: Tensor) -> tuple[Tensor, Tensor, None]:
        states, table, rows = ctx.saved_tensors
        return chosen_sums(d_dots, table, rows), _table_gradient(states, d_dots, rows, len(table)), None


class _ChosenSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, table: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(weights, table, rows)
        return F.embedding_bag(rows, table.detach(), mode="sum", per_sample_weights=weights.detach().contiguous())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_sums: Tensor) -> tuple[Tensor, Tensor, None]:
        weights, table, rows = ctx.saved_tensors
        return chosen_dots(d_sums, table, rows), _table_gradient(d_sums.contiguous(), weights, rows, len(table)), None


def _table_gradient(vectors: Tensor, weights: Tensor, rows: Tensor, count: int) -> Tensor:
    """``[count, H]``: each of the B ``vectors``, added to its K ``rows`` with its K ``weights``."""
    owners = torch.arange(rows.numel(), device=rows.device) // rows.size(1)
    return sum_by_key(vectors, rows.flatten(), count, owners, weights.flatten())
