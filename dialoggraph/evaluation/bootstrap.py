"""Confidence intervals that resample whole dialogs, whose rounds are not independent."""

import numpy as np

from dialoggraph.errors import InputError

RESAMPLES = 2000


def bootstrap_interval(
    terms: np.ndarray, dialog: np.ndarray, confidence: float = 0.95, seed: int = 0
) -> tuple[float, float]:
    """The percentile interval of the mean of ``terms``, leaving out NaN. ``dialog`` says whose each term is."""
    if not 0 < confidence < 1:
        raise InputError(f"the confidence must lie between 0 and 1, not {confidence}")
    known = ~np.isnan(terms)
    _, owner = np.unique(dialog[known], return_inverse=True)
    sums, counts = np.bincount(owner, terms[known]), np.bincount(owner)
    rng = np.random.default_rng(seed)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    low, high = np.quantile(
        [sums[draw].sum() / counts[draw].sum() for draw in draws], [0.5 - confidence / 2, 0.5 + confidence / 2]
    )
    return float(low), float(high)
