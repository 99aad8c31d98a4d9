"""Whether the heaviest edge is also the one that the answer depends on."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from dialoggraph.data.corpus import Corpus
from dialoggraph.models.outputs import Scored


def faithfulness_terms(
    corpus: Corpus, rounds: np.ndarray, scored: Scored, rescore: Callable[[np.ndarray, np.ndarray], Scored]
) -> dict[str, np.ndarray]:
    """How far the chosen candidate's probability falls when one edge into the query is removed.

    ``rescore(rounds, cut)`` infers again without that edge. The random edge is drawn from all of a round's
    edges, the heaviest included. Rounds with a single edge get NaN.
    """
    edges = scored.weights.lengths
    rows = np.flatnonzero(edges > 1)
    draws = np.empty(len(rows))
    draws[corpus.order_of(rounds[rows])] = np.random.default_rng(0).random(len(rows))
    cuts = {
        "fall_heaviest": np.array([scored.weights[row].mean(axis=1).argmax() for row in rows.tolist()]),
        "fall_random": (draws * edges[rows]).astype(np.int64),
    }
    terms = {name: np.full(len(rounds), np.nan) for name in cuts}
    for name, cut in cuts.items() if len(rows) else ():
        without = rescore(rounds[rows], cut).scores
        for number, row in enumerate(rows.tolist()):
            before = softmax(scored.scores[row])
            terms[name][row] = before.max() - softmax(without[number])[before.argmax()]
    return terms
