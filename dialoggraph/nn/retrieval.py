"""Where images stand in a pool, by Euclidean distance between unit vectors. The pool is walked block by block."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dialoggraph.data.images.pool import Pool
from dialoggraph.errors import InputError
from dialoggraph.nn.kernels.matmul import linear

QUERIES_AT_ONCE = 1024
# Cosines closer than this are a tie. Rounding would otherwise decide between copies of one image.
TIE = 1e-6


def _refuse_if(faulty: Tensor) -> None:
    """Nothing compares as ahead of NaN, so every target would come first."""
    if faulty.any():
        raise InputError("the guesser's output holds NaN or infinite values, so no image can be ranked")


def _cosines(queries: Tensor, pool: Pool) -> Iterator[tuple[slice, slice, Tensor]]:
    for part in queries.split(QUERIES_AT_ONCE):  # checking all at once would take twice their memory
        _refuse_if(~part.isfinite())
    for columns, images in pool.blocks():
        images = images.to(queries.device)
        for start in range(0, len(queries), QUERIES_AT_ONCE):
            rows = slice(start, start + QUERIES_AT_ONCE)
            with torch.autocast(queries.device.type, enabled=False):
                cosines = linear(F.normalize(queries[rows].float()), images)
            yield rows, columns, cosines


def _count_ahead(scores: Tensor, tie_order: Tensor, own_score: Tensor, own_order: Tensor) -> Tensor:
    """``[Q]``: how many of N images, with ``scores`` ``[Q, N]``, come before each query's own image."""
    wins_ties = tie_order < own_order.unsqueeze(1)
    # Just below, since taking TIE from a large score leaves it as it is.
    low = torch.nextafter(own_score - TIE, own_score.new_tensor(-torch.inf))
    bar = torch.where(wins_ties, low.unsqueeze(1), own_score.unsqueeze(1) + TIE)
    return ((scores > bar) & (tie_order != own_order.unsqueeze(1))).sum(dim=1, dtype=torch.int32)


def ranks_in_pool(queries: Tensor, targets: np.ndarray, pool: Pool) -> np.ndarray:
    """``[Q]``: the rank, from 1, of the pool's row ``targets[q]`` among all images for the guess ``queries[q]``."""
    device = queries.device
    # Filled in place, since small results between the large products would keep their memory from being used again.
    own = queries.new_empty(len(queries), dtype=torch.float32)
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        rows = slice(start, start + QUERIES_AT_ONCE)
        own[rows] = (F.normalize(queries[rows].float()) * pool.take(targets[rows]).to(device)).sum(1)
    order, ranks = pool.tie_order.to(device), torch.ones(len(queries), dtype=torch.long, device=device)
    own_order = order[targets]
    for rows, columns, cosines in _cosines(queries, pool):
        ranks[rows] += _count_ahead(cosines, order[columns], own[rows], own_order[rows])
    return ranks.cpu().numpy()


def ranks_among(scores: Tensor, targets: np.ndarray, pool: Pool) -> np.ndarray:
    """As `ranks_in_pool`, by any ``scores`` ``[Q, N]`` for which higher is better."""
    _refuse_if(scores.isnan())
    scores = scores.cpu().nan_to_num(neginf=torch.finfo(scores.dtype).min / 2)
    order = pool.tie_order
    return 1 + _count_ahead(scores, order, scores[range(len(scores)), targets.tolist()], order[targets]).numpy()


def cosines_to_pool(queries: Tensor, pool: Pool) -> Tensor:
    """``[Q, N]``, for a few queries."""
    result = queries.new_empty(len(queries), len(pool), dtype=torch.float32)
    for rows, columns, cosines in _cosines(queries, pool):
        result[rows, columns] = cosines
    return result


def largest_cosines(queries: Tensor, pool: Pool, count: int) -> Tensor:
    """``[Q, count]``, the largest first."""
    best = queries.new_full((len(queries), count), -torch.inf, dtype=torch.float32)
    for rows, _, cosines in _cosines(queries, pool):
        best[rows] = torch.cat([best[rows], cosines], dim=1).topk(count).values
    return best


def in_order(scores: Tensor, pool: Pool) -> Tensor:
    """``[N]``: the pool's rows from the highest of ``scores`` ``[N]`` down, with ties in their shuffled order."""
    _refuse_if(scores.isnan())
    falling, rows = scores.sort(descending=True)
    place = F.pad((falling.diff() < -TIE).cumsum(dim=0), (1, 0))
    return rows[(place * len(pool) + pool.tie_order[rows]).argsort()]


def distances(cosines: Tensor) -> Tensor:
    """The Euclidean distances between unit vectors that have these cosines."""
    return (2 - 2 * cosines).clamp_min(0).sqrt()
