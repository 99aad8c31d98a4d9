"""VisDial's metrics, as pure functions."""

import numpy as np

from dialoggraph.data.ragged import Ragged


def ranks_of(scores: Ragged) -> Ragged:
    """Each option's rank, 1 best. Ties go to the earlier option, so ranking never sees the label.

    >>> ranks_of(Ragged(np.array([0.2, 0.1, 0.9, 5, 5]), np.array([0, 3, 5]))).values.tolist()
    [2, 3, 1, 1, 2]
    """
    ranks, lengths = np.empty(len(scores.values), np.int32), scores.lengths
    for length in np.unique(lengths):
        slots = scores.ptr[:-1][lengths == length, None] + np.arange(length)
        order = np.argsort(-scores.values[slots], axis=1, kind="stable")
        ranks[np.take_along_axis(slots, order, axis=1)] = np.arange(1, length + 1)
    return Ragged(ranks, scores.ptr)


def rank_metrics(rank: np.ndarray) -> dict[str, np.ndarray]:
    """Each round's term of each metric, from the rank of its truth. A metric is the mean of its terms.

    >>> {name: float(terms.mean()) for name, terms in rank_metrics(np.array([1, 8])).items()}
    {'mrr': 0.5625, 'r1': 0.5, 'r5': 0.5, 'r10': 1.0, 'mean_rank': 4.5}
    """
    recalls = {f"r{k}": np.where(np.isnan(rank), np.nan, rank <= k) for k in (1, 5, 10)}
    return {"mrr": 1 / rank, **recalls, "mean_rank": rank.astype(float)}


def ndcg(ranks: np.ndarray, relevance: np.ndarray) -> float:
    """Discounted gain over the top k options, k being how many are relevant, as a share of the best possible.

    >>> round(ndcg(np.array([1, 2, 3]), np.array([0.0, 1.0, 0.5])), 4)
    0.4796
    """
    k = np.count_nonzero(relevance)
    discount = 1 / np.log2(np.arange(k) + 2)
    return float(relevance[np.argsort(ranks)[:k]] @ discount / (np.sort(relevance)[::-1][:k] @ discount))
