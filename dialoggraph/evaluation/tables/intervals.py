"""Confidence intervals that cover both the choice of dialogs and the training seed."""

import numpy as np
from scipy.special import stdtrit


def interval(
    terms: np.ndarray, dialog: np.ndarray, other: np.ndarray | None = None, confidence: float = 0.95
) -> tuple[float, float, float]:
    r"""Return a model's mean, or its difference from an ``other``, with the low and the high bound.

    The half width is :math:`\sqrt{\sum_i t_i^2 v_i}`, over the variance of the mean that comes from the dialogs and
    that from each model's seeds. Each t is Student's quantile for its own degrees of freedom. A bootstrap over two or
    three seeds would give intervals that are far too narrow.

    Args:
        terms: ``[seeds, T]``, each round's term of a metric, or NaN where the round has no label.
        dialog: ``[T]``, the dialog of each term.
        other: The other model's terms for the same rounds. It may have another number of seeds.
        confidence: How often such an interval should hold the true value.
    """
    sides = [terms] if other is None else [terms, -other]
    averaged = np.sum([side.mean(axis=0) for side in sides], axis=0)
    known = ~np.isnan(averaged)
    mean = averaged[known].mean()
    _, owner = np.unique(dialog[known], return_inverse=True)
    counts = np.bincount(owner)
    # Each source of variation as a sample whose mean varies as the result does.
    samples = [np.bincount(owner, averaged[known] - mean) / counts.mean()]
    samples += [side[:, known].mean(axis=1) for side in sides if len(side) > 1]
    half = np.sqrt(sum(_half_width(sample, confidence) ** 2 for sample in samples))
    return float(mean), float(mean - half), float(mean + half)


def _half_width(sample: np.ndarray, confidence: float) -> float:
    if len(sample) < 2:
        return np.inf
    return stdtrit(len(sample) - 1, 0.5 + confidence / 2) * sample.std(ddof=1) / len(sample) ** 0.5
