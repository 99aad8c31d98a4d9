"""Ids for all that a text encoder reads: single texts, captions, QA pairs and whole histories."""

import logging
from dataclasses import dataclass

import numpy as np

from dialoggraph.data.corpus import ABSENT, Corpus, Task
from dialoggraph.data.ragged import Ragged, pointers, ranges

CAPTION_WORDS = 40
TEXT_WORDS = 20

log = logging.getLogger(__name__)


def log_cut_texts(corpus: Corpus, task: Task | None = None) -> int:
    """Log how many distinct texts are longer than a model reads, if there are any, and return that number.

    Args:
        corpus: The dialogs, normalised by the model's rules.
        task: The task whose candidates count too.
    """
    lengths = corpus.texts.words.lengths
    captions = int((lengths[np.unique(corpus.caption)] > CAPTION_WORDS).sum())
    used = np.zeros(len(lengths), bool)
    used[corpus.question] = True
    used[corpus.answer[corpus.answer != ABSENT]] = True
    if task is not None:
        used[corpus.candidates(task).options.values] = True
    others = int((used & (lengths > TEXT_WORDS)).sum())
    if captions or others:
        log.warning(
            "%s: %d texts were cut: %d captions to their first %d words, and %d questions or answers to their first %d",
            *(corpus.source, captions + others, captions, CAPTION_WORDS, others, TEXT_WORDS),
        )
    return captions + others


@dataclass(frozen=True)
class Passages:
    """Passage ids run over the corpus's texts (keeping their ids), then captions, QA pairs and histories."""

    corpus: Corpus

    def caption(self, dialogs: np.ndarray) -> np.ndarray:
        """The passage id of each dialog's caption."""
        return self._starts[1] + dialogs

    def pair(self, rounds: np.ndarray) -> np.ndarray:
        """A round's question and answer."""
        return self._starts[2] + rounds

    def history(self, rounds: np.ndarray) -> np.ndarray:
        """The caption and all QA pairs up to and including a round's."""
        return self._starts[3] + rounds

    def observed(self, dialogs: np.ndarray) -> np.ndarray:
        """The dialogs' captions, and then their QA pairs."""
        rounds = self.corpus.rounds_of(dialogs)
        return np.concatenate([self.caption(dialogs), self.pair(rounds[self.corpus.answer[rounds] != ABSENT])])

    @property
    def _starts(self) -> np.ndarray:
        return pointers([len(self.corpus.texts), len(self.corpus), len(self.corpus.question)])

    def words(self, passages: np.ndarray) -> Ragged:
        """Each passage's words. A caption is cut at 40 words, a question or an answer at 20."""
        corpus = self.corpus
        kind = np.searchsorted(self._starts, passages, side="right") - 1
        number = passages - self._starts[kind]
        is_text, is_caption, is_pair, is_history = (kind == k for k in range(4))
        last_round = np.where(is_pair | is_history, number, 0)
        pairs = is_pair + is_history * (corpus.position[last_round] + 1)
        captioned = is_caption | is_history
        parts = pointers(is_text + captioned + 2 * pairs)

        text, limit = np.empty(parts[-1], np.int64), np.full(parts[-1], TEXT_WORDS)
        text[parts[:-1][is_text]] = number[is_text]
        dialog = np.where(is_caption, number, corpus.dialog_of[last_round])
        text[parts[:-1][captioned]] = corpus.caption[dialog[captioned]]
        limit[parts[:-1][captioned]] = CAPTION_WORDS
        rounds = ranges(last_round + 1 - pairs, pairs)
        pair_slots = ranges(parts[:-1] + captioned, 2 * pairs)
        text[pair_slots] = np.stack([corpus.question[rounds], corpus.answer[rounds]], axis=1).ravel()

        words = corpus.texts.words.take(text, limit)
        return Ragged(words.values, words.ptr[parts])
