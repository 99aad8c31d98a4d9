"""VisDial's metrics, as pure functions."""

import numpy as np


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
