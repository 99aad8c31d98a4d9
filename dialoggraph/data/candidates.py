"""Candidate lists for rounds that have none, made as VisDial's were."""

import logging
from dataclasses import replace
from hashlib import sha256

import numpy as np
from tqdm import tqdm

from dialoggraph.data.cache import cached
from dialoggraph.data.corpus import ABSENT, TASKS, Candidates, Corpus, Task
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.data.similarity import nearest
from dialoggraph.data.text.passages import Passages
from dialoggraph.errors import InputError

CANDIDATES, SIMILAR, FREQUENT = 100, 50, 30
# Neighbours are sought within chunks of about this many rounds, so that the cost is linear.
CHUNK_ROUNDS = 12_000
CACHED_FROM_ROUNDS = 5_000

log = logging.getLogger(__name__)


def build_candidates(
    dialogs: DialogSource, task: Task = "answer", *, seed: int = 0, train: DialogSource | None = None
) -> Corpus:
    """The dialogs with candidates for each round that has a truth and no candidates yet.

    A list holds 100 texts of distinct wording (or as many as exist), shuffled: the truth, the truths of the
    50 most similar rounds of other dialogs, the 30 most frequent truths, and random ones.

    Args:
        dialogs: The dialogs, which also lend the texts.
        task: Whether to build lists of answers or of next questions.
        seed: The same dialogs and seed give the same lists.
        train: Other dialogs from which to take the 30 frequent texts.
    """
    corpus = read_dialogs(dialogs)
    if task not in TASKS or seed < 0:
        raise InputError(f"the task must be one of {TASKS} and the seed at least 0, not {task!r} and {seed}")
    _check_has_truth(corpus, task)
    given = corpus.candidates(task)
    lacking = lacks_candidates(corpus, task)
    if not lacking.any():
        return corpus
    log.info("%s: %d rounds have no %s candidates, and get built ones", corpus.source, lacking.sum(), task)
    if train is None:
        frequent = _most_frequent(corpus, task)
    else:
        other = read_dialogs(train).normalised(corpus.texts.rules)
        _check_has_truth(other, task)
        texts = [other.texts[text] for text in _most_frequent(other, task)]
        frequent = len(corpus.texts) + np.arange(len(texts))
        corpus = replace(corpus, texts=corpus.texts.extended(texts), inputs=corpus.inputs + other.inputs)
    built = _built_or_cached(corpus, task, frequent, seed)
    return replace(corpus.with_candidates(task, _merged(given, built, lacking)), built=True)


def lacks_candidates(corpus: Corpus, task: Task) -> np.ndarray:
    """``[R]``: the rounds with a truth but nothing to rank it among."""
    return (corpus.truth(task) != ABSENT) & (corpus.candidates(task).options.lengths == 0)


def _check_has_truth(corpus: Corpus, task: Task) -> None:
    if (corpus.truth(task) == ABSENT).all():
        needed = "an answered round" if task == "answer" else "a dialog of two rounds"
        raise InputError.at(corpus.source, None, f"{task} candidates need at least {needed}")


def _most_frequent(corpus: Corpus, task: Task) -> np.ndarray:
    truth = corpus.truth(task)[corpus.rounds_of(corpus.by_image)]
    truth = truth[truth != ABSENT]
    _, first, counts = np.unique(corpus.texts.form[truth], return_index=True, return_counts=True)
    return truth[first[np.argsort(-counts, kind="stable")[:FREQUENT]]]


def _built_or_cached(corpus: Corpus, task: Task, frequent: np.ndarray, seed: int) -> Candidates:
    if len(corpus.question) < CACHED_FROM_ROUNDS:
        return _build(corpus, task, frequent, seed)
    # Candidates are text ids, so the key covers which id and which row each truth has.
    layout = sha256(corpus.truth(task).tobytes() + corpus.by_image.tobytes() + frequent.tobytes())
    layout.update(corpus.texts.form[frequent].tobytes())
    key = f"{corpus.fingerprint()} {layout.hexdigest()} {task} {seed} {corpus.texts.rules}"
    return cached(Candidates, key, lambda: _build(corpus, task, frequent, seed))


def _build(corpus: Corpus, task: Task, frequent: np.ndarray, seed: int) -> Candidates:
    rng = np.random.default_rng(seed)
    truth, form = corpus.truth(task), corpus.texts.form
    has_truth = truth != ABSENT
    rounds = corpus.rounds_of(rng.permutation(corpus.by_image))
    rounds = rounds[has_truth[rounds]]
    pool = truth[rounds][np.unique(form[truth[rounds]], return_index=True)[1]]
    width = min(CANDIDATES, len(np.union1d(form[pool], form[frequent])))
    options = np.empty((len(rounds), width), np.int32)
    target = np.full(len(truth), ABSENT, np.int32)
    row = np.cumsum(has_truth) - 1

    passages = Passages(corpus)
    chunks = np.array_split(rounds, max(1, round(len(rounds) / CHUNK_ROUNDS)))
    for chunk in tqdm(chunks, "candidates", unit="chunk", leave=False, disable=None, delay=1):
        context = corpus.question[chunk] if task == "answer" else passages.pair(chunk - 1)
        neighbours = nearest(passages.words(context), corpus.dialog_of[chunk], SIMILAR, corpus.texts.rules)
        own = truth[chunk, None]
        similar = np.where(neighbours >= 0, truth[chunk[neighbours]], own)
        # A run of a shuffled pool never repeats itself, so it always suffices to fill the list.
        run = rng.integers(len(pool), size=(len(chunk), 1)) + np.arange(width)
        random = rng.permutation(pool)[run % len(pool)]
        wanted = np.hstack([own, similar, np.tile(frequent, (len(chunk), 1)), random])
        order = rng.random((len(chunk), width)).argsort(axis=1)
        options[row[chunk]] = np.take_along_axis(_first_distinct(wanted, form[wanted], width), order, axis=1)
        target[chunk] = order.argmin(axis=1)
    return Candidates(Ragged(options.ravel(), pointers(has_truth * width)), target)


def _first_distinct(values: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    """The first ``count`` values of each row whose keys differ."""
    order = keys.argsort(axis=1, kind="stable")
    ordered = np.take_along_axis(keys, order, axis=1)
    new = np.ones(keys.shape, bool)
    np.put_along_axis(new, order[:, 1:], ordered[:, 1:] != ordered[:, :-1], axis=1)
    return values[new & (new.cumsum(axis=1) <= count)].reshape(-1, count)


def _merged(given: Candidates, built: Candidates, lacking: np.ndarray) -> Candidates:
    if not len(given.options.values):
        return built
    rows = np.arange(len(lacking)) + lacking * len(lacking)
    options = Ragged.join([given.options, built.options]).take(rows)
    return Candidates(options, np.where(lacking, built.target, given.target))
