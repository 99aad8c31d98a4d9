"""A guesser on dialogs that have already been held, and the control with their answers shuffled."""

from dataclasses import replace

import numpy as np

from dialoggraph.data.corpus import ABSENT, Candidates, Corpus
from dialoggraph.data.images.photos import Photos
from dialoggraph.data.images.pool import Pool
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.evaluation.games import Games
from dialoggraph.hardware import Hardware
from dialoggraph.models.guesser import Guesser
from dialoggraph.vision.source import ImageSource


def evaluate_guesses(
    model: Guesser,
    corpus: Corpus,
    images: ImageSource,
    hardware: Hardware,
    shuffle_answers: bool = False,
    whole_pool: bool = False,
) -> Games:
    """Rank the dialogs' images after each round. The arguments are those of `evaluate`."""
    pool = model.pool_for(corpus, images, whole_pool)
    return guess_all(model, with_shuffled_answers(corpus) if shuffle_answers else corpus, pool, hardware, images.photos)


def guess_all(
    model: Guesser, corpus: Corpus, pool: Pool, hardware: Hardware | None = None, photos: Photos | None = None
) -> Games:
    """Return `Guesser.target_ranks` as games, in which a dialog that has ended keeps its last rank."""
    order = corpus.by_image
    first = pointers(corpus.answered[order] + 1)[np.argsort(order)]
    known = np.minimum(np.arange(corpus.answered.max() + 1), corpus.answered[:, None])
    return Games(corpus, pool, model.target_ranks(corpus, pool, hardware, photos)[first[:, None] + known])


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
