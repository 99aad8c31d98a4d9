"""Whether the heaviest edge is one that people say a pronoun refers to."""

from collections import defaultdict

import numpy as np
from numpy.typing import ArrayLike

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.ragged import Ragged


def heaviest_credit(weights: np.ndarray, labelled: ArrayLike) -> float:
    """1 if the heaviest of ``[edges, EM steps]`` by its mean is among ``labelled``. Ties share the credit.

    >>> heaviest_credit(np.array([[0.4], [0.2], [0.4]]), [2])
    0.5
    """
    mean = weights.mean(axis=1)
    return float(np.isin(np.flatnonzero(mean == mean.max()), labelled).mean())


def antecedent_terms(
    corpus: Corpus, rounds: np.ndarray, weights: Ragged, labels: dict[int, list[int]]
) -> dict[str, np.ndarray]:
    """Each round's credit for the model and for three rules; NaN where the round does not count.

    Rounds count from the third on, if a QA node is labelled. The caption is left out, because it is nearly
    always a label.
    """
    terms: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(rounds), np.nan))
    for row, round_ in enumerate(rounds.tolist()):
        pairs = corpus.position[round_]
        if pairs < 2 or max(labels.get(round_) or [0]) == 0:
            continue
        labelled = np.isin(np.arange(1, pairs + 1), labels[round_])
        terms["antecedent_accuracy"][row] = heaviest_credit(weights[row][1:], np.flatnonzero(labelled))
        terms["antecedent_random"][row] = labelled.mean()
        terms["antecedent_previous"][row] = labelled[-1]
        terms["antecedent_first"][row] = labelled[0]
    return dict(terms)
