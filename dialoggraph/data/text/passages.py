"""Ids for all that a text encoder reads: single texts, captions, QA pairs and whole histories."""

from dataclasses import dataclass

import numpy as np

from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.ragged import Ragged, pointers, ranges

CAPTION_WORDS = 40
TEXT_WORDS = 20


@dataclass(frozen=True)
class Passages:
    """Passage ids run over the corpus's texts (keeping their ids), then captions, QA pairs and histories."""

    corpus: Corpus

    def caption(self, dialogs: np.ndarray) -> np.ndarray:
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
