"""Scores to ranks, with ties broken by a seeded draw for each round and text.

Files often list the truth first, so a tie that went to the earlier option would flatter a model. A draw is a hash of
what the round says. It favours no position and no label, and the order of options and dialogs does not change it.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from dialoggraph.data.corpus import ABSENT, Corpus, Task
from dialoggraph.data.ragged import Ragged
from dialoggraph.data.text.texts import hashes_of


def best_first(texts: Sequence[str], scores: ArrayLike) -> np.ndarray:
    """The positions of K texts from the highest score to the lowest.

    Args:
        texts: The texts that were scored.
        scores: ``[K]``.

    >>> best_first(["a", "b", "c"], [0.2, 0.1, 0.9]).tolist()
    [2, 0, 1]
    """
    hashes = hashes_of(texts)
    return np.lexsort((_mixed(hashes, hashes.sum(keepdims=True)), -np.asarray(scores, float)))


def rank_rounds(
    corpus: Corpus, task: Task, rounds: np.ndarray, scores: Ragged, relevance: Mapping[int, np.ndarray] | None = None
) -> Ragged:
    """Each option's rank within its round, from 1 for the best.

    Args:
        corpus: The dialogs, with their candidates.
        task: Which candidates were scored.
        rounds: ``[N]`` rounds of the corpus.
        scores: N rows, each with a score for each option of its round.
        relevance: Dense labels by round. Like the truth, they only tell options with identical text apart.
    """
    candidates = corpus.candidates(task)
    options = candidates.options.take(rounds)
    hashes = Ragged(corpus.texts.spelling[options.values], options.ptr)
    seeds = _seeds(corpus, task, rounds, hashes)
    # Options with identical text differ in nothing but their labels. They take their draws in the order of those,
    # which is as fair as any order, and is the only one that does not depend on position.
    label = np.zeros(len(options.values))
    for row, round_ in enumerate(rounds.tolist() if relevance else ()):
        if relevance and round_ in relevance:
            label[options.ptr[row] : options.ptr[row + 1]] = relevance[round_]
    target = candidates.target[rounds]
    label[(options.ptr[:-1] + target)[target != ABSENT]] = np.inf

    ranks = np.empty(len(scores.values), np.int32)
    for length in np.unique(scores.lengths):
        rows = np.flatnonzero(scores.lengths == length)
        slots = scores.ptr[rows, None] + np.arange(length)
        loss = -scores.values[slots]
        order = loss.argsort(axis=1)
        ordered = np.take_along_axis(loss, order, axis=1)
        tied = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
        texts = hashes.values[slots[tied]]
        draws = _mixed(texts, seeds[rows[tied], None], _occurrence(texts, -label[slots[tied]]))
        order[tied] = np.lexsort((draws, loss[tied]))
        ranks[np.take_along_axis(slots, order, axis=1)] = np.arange(1, length + 1)
    return Ragged(ranks, scores.ptr)


def count_decided(scores: Ragged, target: np.ndarray) -> int:
    """In how many rounds the truth shares its score with another option, so that a draw decides its rank.

    Args:
        scores: N rows of scores.
        target: ``[N]``: the truth's position in each row, or ABSENT.
    """
    row = scores.row_of_value
    level = scores.values == scores.values[scores.ptr[:-1] + target][row]
    return int(((np.bincount(row[level], minlength=len(scores)) > 1) & (target != ABSENT)).sum())


def _seeds(corpus: Corpus, task: Task, rounds: np.ndarray, options: Ragged) -> np.ndarray:
    """``[N]``: a number for each round. Image ids play a small part only, since dialogs without ids are numbered."""
    spelling = corpus.texts.spelling
    dialogs = corpus.dialog_of[rounds]
    # In the question task a round's own question is the label, so the one before it stands in.
    asked = corpus.question[rounds if task == "answer" else rounds - (corpus.position[rounds] > 0)]
    sums = np.concatenate([np.zeros(1, np.uint64), options.values.cumsum()])
    content = _mixed(np.diff(sums[options.ptr]), spelling[corpus.caption[dialogs]], spelling[asked])
    # Rounds that say the same must not all draw the same.
    images = hashes_of([corpus.image_keys[dialog] for dialog in dialogs.tolist()])
    truth = corpus.truth(task)[rounds]
    said = np.where(truth == ABSENT, 0, spelling[truth])
    return _mixed(content, _occurrence(content, said, corpus.position[rounds], images))


def _occurrence(keys: np.ndarray, *order_by: np.ndarray) -> np.ndarray:
    """Along the last axis, how many equal keys come before each one, in the order of `np.lexsort` by ``order_by``."""
    order = np.lexsort((*order_by, keys))
    ordered = np.take_along_axis(keys, order, axis=-1)
    place = np.arange(keys.shape[-1])
    first = np.maximum.accumulate(place * (ordered != np.roll(ordered, 1, axis=-1)), axis=-1)
    occurrence = np.empty(keys.shape, np.uint64)
    np.put_along_axis(occurrence, order, place - first, axis=-1)
    return occurrence


def _mixed(*parts: np.ndarray) -> np.ndarray:
    """One well-spread hash of several uint64 arrays, by the finaliser of SplitMix64."""
    state = np.zeros(1, np.uint64)
    for part in parts:
        state = (state ^ part) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
        state = state ^ (state >> 31)
    return state
