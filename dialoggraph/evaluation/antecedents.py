"""Whether the heaviest edge is one that people say a pronoun refers to."""

from collections import defaultdict

import numpy as np

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.ragged import Ragged


def antecedent_terms(
    corpus: Corpus, rounds: np.ndarray, weights: Ragged, labels: dict[int, list[int]]
) -> dict[str, np.ndarray]:
    """Each round's credit for the model and for three rules; NaN where the round does not count.

    Rounds count from the third on, if a QA node is labelled. The caption is left out, because it is nearly
    always a label. Weights are averaged over the EM steps, and ties share the credit.
    """
    terms: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(rounds), np.nan))
    for row, round_ in enumerate(rounds.tolist()):
        pairs = corpus.position[round_]
        if pairs < 2 or max(labels.get(round_) or [0]) == 0:
            continue
        labelled = np.isin(np.arange(1, pairs + 1), labels[round_])
        weight = weights[row][1:].mean(axis=1)
        terms["antecedent_accuracy"][row] = labelled[weight == weight.max()].mean()
        terms["antecedent_random"][row] = labelled.mean()
        terms["antecedent_previous"][row] = labelled[-1]
        terms["antecedent_first"][row] = labelled[0]
    return dict(terms)
