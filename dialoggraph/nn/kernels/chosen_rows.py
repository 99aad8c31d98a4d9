"""Work on chosen rows of a table, without a copy of them all. A round has 100 candidates, and an image 36 regions."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from dialoggraph.nn.kernels.sums import sum_by_key

_SUM = 0  # the number of embedding_bag's mode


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
        if not table.is_cpu:
            return table[rows].mul_(states.unsqueeze(1)).sum(dim=2)
        # These dots are the gradient of `chosen_sums` in its weights, whose kernel reads the rows where they are.
        starts = torch.arange(len(rows)) * rows.size(1)
        kernel = torch.ops.aten._embedding_bag_per_sample_weights_backward
        dots = kernel(states.to(table.dtype).contiguous(), table, rows.flatten(), starts, _owners(rows), _SUM)
        return dots.view(rows.shape)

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
    return sum_by_key(vectors, rows.flatten(), count, _owners(rows), weights.flatten())


def _owners(rows: Tensor) -> Tensor:
    """``[B * K]``: which of the B states chose each of the ``rows`` ``[B, K]``."""
    return torch.arange(rows.numel(), device=rows.device) // rows.size(1)
