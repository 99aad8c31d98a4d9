"""Words to the ids of a model's vocabulary."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from zlib import crc32

import msgspec
import numpy as np

from dialoggraph.atomic import StrPath, write_bytes
from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.io.json_files import decode, read_json_bytes
from dialoggraph.data.text.normalise import normalise
from dialoggraph.data.text.texts import NO_WORDS

PAD, UNKNOWN = 0, 1


class _Saved(msgspec.Struct):
    words: list[str]


class Tokenizer:
    """Id 0 pads, id 1 is any unknown word, and ``words`` follow from 2 on."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = {word: number for number, word in enumerate(self.words, UNKNOWN + 1)}

    @classmethod
    def fit(cls, corpus: Corpus, min_count: int = 5) -> Tokenizer:
        """The words said at least ``min_count`` times, most frequent first. Candidates do not count."""
        texts = corpus.texts
        said = np.concatenate([corpus.caption, corpus.question, corpus.answer[corpus.answer != ABSENT]])
        times_said = np.bincount(said, minlength=len(texts))
        counts = np.bincount(texts.words.values, weights=np.repeat(times_said, texts.words.lengths))
        return cls([texts.lexicon[word] for word in np.argsort(-counts, kind="stable") if counts[word] >= min_count])

    def __len__(self) -> int:
        return len(self.words) + UNKNOWN + 1

    def ids(self, words: Iterable[str]) -> np.ndarray:
        return np.array([self._ids.get(word, UNKNOWN) for word in words], np.int64)

    def distinct_ids(self, words: Iterable[str]) -> np.ndarray:
        """As `ids`, but each unknown word gets an id of its own beyond the vocabulary."""
        return np.array([self._ids.get(word) or len(self) + crc32(word.encode()) for word in words], np.int64)

    def encode(self, text: str) -> list[int]:
        """
        >>> Tokenizer(["is", "it", "two"]).encode("It's 2 okapis")
        [3, 2, 4, 1]
        """
        return self.ids(normalise(text) or [NO_WORDS]).tolist()

    def decode(self, tokens: Iterable[int]) -> str:
        """Known words to a text that `encode` reads back as those.

        >>> Tokenizer(["no", ",", "cat", "'s"]).decode([2, 3, 4, 5, 0])
        "no , cat 's"
        """
        words = (self.words[token - UNKNOWN - 1] for token in tokens if token != PAD)
        return " ".join(word for word in words if word != NO_WORDS)

    def translation(self, other: Tokenizer) -> np.ndarray:
        """For each id of this vocabulary, the same word's id in the other."""
        return np.concatenate([[PAD, UNKNOWN], other.ids(self.words)])

    def save(self, path: StrPath) -> None:
        write_bytes(path, msgspec.json.encode(_Saved(self.words)))

    @classmethod
    def load(cls, path: StrPath) -> Tokenizer:
        return cls(decode(read_json_bytes(path), _Saved, path).words)
