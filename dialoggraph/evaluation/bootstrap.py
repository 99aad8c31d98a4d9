"""Confidence intervals that resample whole dialogs, whose rounds are not independent."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dialoggraph.errors import InputError

RESAMPLES = 2000


def bootstrap_interval(
    terms: np.ndarray, dialog: np.ndarray, confidence: float = 0.95, seed: int = 0
) -> tuple[float, float]:
    """The percentile interval of the mean of ``terms``, leaving out NaN. ``dialog`` says whose each term is."""
    known = ~np.isnan(terms)
    _, owner = np.unique(dialog[known], return_inverse=True)
    sums, counts = np.bincount(owner, terms[known]), np.bincount(owner)
    low, high = _bounds(lambda draw: sums[draw].sum() / counts[draw].sum(), len(sums), confidence, seed)
    return float(low), float(high)


def bootstrap_rows(terms: np.ndarray, confidence: float = 0.95, seed: int = 0, median: bool = False) -> np.ndarray:
    """``[2, K]``: the interval of each column's mean or median, where ``terms`` has a row for each dialog."""
    count = len(terms)
    if median:
        return _bounds(lambda draw: np.median(terms[draw], axis=0), count, confidence, seed)
    return _bounds(lambda draw: np.bincount(draw, minlength=count) @ terms / count, count, confidence, seed)


def _bounds(statistic: Callable[[np.ndarray], Any], count: int, confidence: float, seed: int) -> np.ndarray:
    if not 0 < confidence < 1:
        raise InputError(f"the confidence must lie between 0 and 1, not {confidence}")
    rng = np.random.default_rng(seed)
    values = [statistic(rng.integers(count, size=count)) for _ in range(RESAMPLES)]
    return np.quantile(values, [0.5 - confidence / 2, 0.5 + confidence / 2], axis=0)
