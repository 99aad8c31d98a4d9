"""The pool of texts that a corpus points into, each split into words once."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import count

import numpy as np

from dialoggraph.data.ragged import Ragged, Strings, pointers
from dialoggraph.data.text.normalise import normalise

NO_WORDS = "<empty>"
PRONOUNS = frozenset(("it", "its", "he", "him", "his", "she", "her", "hers", "they", "them", "their", "theirs"))


@dataclass(frozen=True, eq=False)
class Texts:
    """T texts.

    Attributes:
        raw: each text as it was written.
        lexicon: all their words, sorted.
        words: T rows of positions in ``lexicon``. No row is empty.
        form: ``[T]`` hashes of the words, the same in any corpus. "Yes." and "yes" have one form.
    """

    raw: Strings
    lexicon: Strings
    words: Ragged
    form: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> Texts:
        seen: dict[str, int] = defaultdict(count().__next__)
        ids, lengths, hashes = array("i"), array("i"), bytearray()
        for text in texts:
            words = normalise(text) or [NO_WORDS]
            ids.extend(map(seen.__getitem__, words))
            lengths.append(len(words))
            hashes += blake2b(" ".join(words).encode(), digest_size=8).digest()
        lexicon, renumbered = _sorted_lexicon(list(seen))
        word_rows = Ragged(renumbered[np.asarray(ids)], pointers(np.asarray(lengths)))
        return cls(Strings.of(texts), lexicon, word_rows, np.frombuffer(hashes, "<u8"))

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, text: int) -> str:
        return self.raw[text]

    def extended(self, texts: Sequence[str]) -> Texts:
        """This pool with ``texts`` at its end."""
        more = Texts.of(texts)
        lexicon, renumbered = _sorted_lexicon([*self.lexicon, *more.lexicon])
        words = Ragged.join([self.words, Ragged(more.words.values + len(self.lexicon), more.words.ptr)])
        return Texts(
            Strings(Ragged.join([self.raw.utf8, more.raw.utf8])),
            lexicon,
            Ragged(renumbered[words.values], words.ptr),
            np.concatenate([self.form, more.form]),
        )

    def containing(self, words: Collection[str]) -> np.ndarray:
        """``[T]``: whether each text has any of the words."""
        wanted = np.array([word in words for word in self.lexicon])
        return np.logical_or.reduceat(wanted[self.words.values], self.words.ptr[:-1])


def _sorted_lexicon(words: list[str]) -> tuple[Strings, np.ndarray]:
    # Sorted, so that nothing computed from word ids depends on the order of a file's records.
    position = {word: number for number, word in enumerate(sorted(set(words)))}
    return Strings.of(position), np.array([position[word] for word in words], np.int32)
