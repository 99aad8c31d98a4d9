"""Words to the ids of a model's vocabulary."""

from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256
from zlib import crc32

import msgspec
import numpy as np

from dialoggraph.atomic import StrPath, write_bytes
from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.io.json_files import decode, read_json_bytes
from dialoggraph.data.text.normalise import NEWEST_RULES, RULES, join_words, normalise
from dialoggraph.data.text.texts import NO_WORDS
from dialoggraph.errors import InputError

PAD, UNKNOWN = 0, 1


class _Saved(msgspec.Struct):
    words: list[str]
    rules: int = 1


class Tokenizer:
    """A vocabulary. Id 0 pads, id 1 is any unknown word, and ``words`` follow from 2 on.

    Args:
        words: The known words, in the order of their ids.
        rules: The normalising rules that split texts into these words. Look up the words of a corpus only after
            ``corpus.normalised(tokenizer.rules)``.
    """

    def __init__(self, words: Sequence[str], rules: int = NEWEST_RULES) -> None:
        self.words = list(words)
        self.rules = rules
        self._ids = {word: number for number, word in enumerate(self.words, UNKNOWN + 1)}

    @classmethod
    def fit(cls, corpus: Corpus, min_count: int = 5) -> Tokenizer:
        """The vocabulary of a corpus, under the corpus's own rules, with the most frequent word first.

        Args:
            corpus: The dialogs. Their candidates do not count.
            min_count: How often a word must be said.
        """
        texts = corpus.texts
        said = np.concatenate([corpus.caption, corpus.question, corpus.answer[corpus.answer != ABSENT]])
        times_said = np.bincount(said, minlength=len(texts))
        counts = np.bincount(texts.words.values, weights=np.repeat(times_said, texts.words.lengths))
        frequent = [word for word in np.argsort(-counts, kind="stable").tolist() if counts[word] >= min_count]
        return cls([texts.lexicon[word] for word in frequent], texts.rules)

    @classmethod
    def fit_texts(cls, texts: Iterable[str], min_count: int = 5) -> Tokenizer:
        """As `fit`, for any texts.

        >>> Tokenizer.fit_texts(["A cat?", "no, a dog", "the dog's a pug"], min_count=2).words
        ['a', 'dog']
        """
        counts = Counter(word for text in texts for word in normalise(text))
        return cls([word for word, count in counts.most_common() if count >= min_count])

    def extended(self, corpus: Corpus, min_count: int = 5) -> Tokenizer:
        """A vocabulary with the same ids and rules, followed by the new words of a corpus.

        Args:
            corpus: The dialogs whose words to add.
            min_count: How often a new word must be said.
        """
        found = Tokenizer.fit(corpus.normalised(self.rules), min_count).words
        return Tokenizer([*self.words, *(word for word in found if word not in self._ids)], self.rules)

    @property
    def digest(self) -> str:
        """A SHA-256 in hexadecimal, which two tokenizers share if they have the same rules, words and ids."""
        return sha256(msgspec.json.encode([self.rules, self.words])).hexdigest()

    def __len__(self) -> int:
        return len(self.words) + UNKNOWN + 1

    def ids(self, words: Iterable[str]) -> np.ndarray:
        """The id of each word, which must be normalised already."""
        return np.array([self._ids.get(word, UNKNOWN) for word in words], np.int64)

    def distinct_ids(self, words: Iterable[str]) -> np.ndarray:
        """As `ids`, but each unknown word gets an id of its own beyond the vocabulary."""
        return np.array([self._ids.get(word) or len(self) + crc32(word.encode()) for word in words], np.int64)

    def encode(self, text: str) -> list[int]:
        """The ids of a text's words. There is always at least one.

        >>> Tokenizer(["is", "it", "two"]).encode("It's 2 okapis")
        [3, 2, 4, 1]
        """
        return self.ids(normalise(text, self.rules) or [NO_WORDS]).tolist()

    def decode(self, tokens: Iterable[int]) -> str:
        """A text that `encode` reads back as these ids of known words. Padding is left out.

        >>> Tokenizer(["no", ",", "cat", "'s"]).decode([2, 3, 4, 5, 0])
        "no , cat 's"
        """
        words = (self.words[token - UNKNOWN - 1] for token in tokens if token != PAD)
        return join_words([word for word in words if word != NO_WORDS], self.rules)

    def translation(self, other: Tokenizer) -> np.ndarray:
        """For each id of this vocabulary, the same word's id in the other."""
        return np.concatenate([[PAD, UNKNOWN], other.ids(self.words)])

    def save(self, path: StrPath) -> None:
        """Write the words and the number of the rules as JSON."""
        write_bytes(path, msgspec.json.encode(_Saved(self.words, self.rules)))

    @classmethod
    def load(cls, path: StrPath) -> Tokenizer:
        """Read what `save` wrote. A file that names no rules was made under rules 1."""
        saved = decode(read_json_bytes(path), _Saved, path)
        if saved.rules not in RULES:
            cause = f"it needs normalising rules {saved.rules}, and this release has up to {NEWEST_RULES}"
            raise InputError.at(path, None, f"{cause}: upgrade dialoggraph")
        return cls(saved.words, saved.rules)
