"""A guesser on dialogs that have already been held, and the control with their answers shuffled."""

from dataclasses import replace

import numpy as np

from dialoggraph.data.corpus import ABSENT, Candidates, Corpus
from dialoggraph.data.images.pool import Pool
from dialoggraph.data.ragged import Ragged, in_runs, pointers
from dialoggraph.evaluation.games import Games
from dialoggraph.hardware import Hardware
from dialoggraph.models.guesser import Guesser
from dialoggraph.nn.retrieval import ranks_in_pool
from dialoggraph.vision.source import ImageSource

GUESSES_AT_ONCE = 16384


def evaluate_guesses(
    model: Guesser,
    corpus: Corpus,
    images: ImageSource,
    hardware: Hardware,
    shuffle_answers: bool = False,
    whole_pool: bool = False,
) -> Games:
    pool = model.pool_for(corpus, images, whole_pool)
    return guess_all(model, with_shuffled_answers(corpus) if shuffle_answers else corpus, pool, hardware)


def guess_all(model: Guesser, corpus: Corpus, pool: Pool, hardware: Hardware | None = None) -> Games:
    order, targets, parts = corpus.by_image, pool.rows_of(corpus), []
    with model.evaluating(hardware) as hardware:
        tokenized = model.tokenize(corpus, order, hardware)
        for dialogs in in_runs(order, corpus.answered[order] + 1, GUESSES_AT_ONCE):
            parts.append(ranks_in_pool(model.guesses(tokenized, dialogs), targets[corpus.stages_of(dialogs)[0]], pool))
    first = pointers(corpus.answered[order] + 1)[np.argsort(order)]
    known = np.minimum(np.arange(corpus.answered.max() + 1), corpus.answered[:, None])
    return Games(corpus, pool, np.concatenate(parts)[first[:, None] + known])


def with_shuffled_answers(corpus: Corpus, seed: int = 0) -> Corpus:
    """Each answer moves to the same round of another game. Captions and questions stay."""
    rng, answer = np.random.default_rng(seed), corpus.answer.copy()
    rounds = corpus.rounds_of(corpus.by_image)
    rounds = rounds[answer[rounds] != ABSENT]
    for place in np.unique(corpus.position[rounds]):
        ring = rng.permutation(rounds[corpus.position[rounds] == place])
        answer[ring] = corpus.answer[np.roll(ring, 1)]
    none = Candidates(Ragged(answer[:0], np.zeros(len(answer) + 1, np.int64)), np.full(len(answer), ABSENT))
    return replace(corpus, answer=answer, answer_candidates=none)
