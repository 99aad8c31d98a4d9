"""Summing rows by a key, in one pass and in a fixed order."""

import torch
import torch.nn.functional as F
from torch import Tensor


def sum_by_key(
    values: Tensor, keys: Tensor, count: int, rows: Tensor | None = None, weights: Tensor | None = None
) -> Tensor:
    """Return ``[count, H]``: for each key the sum of its terms. Unlike ``index_add_``, this sums bf16 in fp32.

    Args:
        values: The rows to add up, ``[N, H]``.
        keys: The key of each term, ``[T]``, from 0 to ``count - 1``.
        count: The number of keys.
        rows: The row of each term, ``[T]``. By default the terms are the rows themselves.
        weights: The factor on each term, ``[T]``.
    """
    ordered, order = keys.sort(stable=True)
    starts = torch.searchsorted(ordered, torch.arange(count, device=keys.device))
    factors = None if weights is None else weights[order]
    return F.embedding_bag(
        order if rows is None else rows[order], values, starts, mode="sum", per_sample_weights=factors
    )
