"""The pool of texts that a corpus points into, each split into words once."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import count

import numpy as np

from dialoggraph.data.ragged import Ragged, Strings, pointers
from dialoggraph.data.text.normalise import NEWEST_RULES, RULES, normalise
from dialoggraph.errors import InputError

NO_WORDS = "<empty>"
PRONOUNS = frozenset(("it", "its", "he", "him", "his", "she", "her", "hers", "they", "them", "their", "theirs"))


def hashes_of(texts: Iterable[str]) -> np.ndarray:
    """A uint64 for each text, which is the same in every process and on every machine."""
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


@dataclass(frozen=True, eq=False)
class Texts:
    """A pool of T texts, with their words.

    Attributes:
        raw: each text as it was written.
        lexicon: all their words, sorted.
        words: T rows of positions in ``lexicon``. No row is empty.
        form: ``[T]`` hashes of the words, the same in any corpus. "Yes." and "yes" have one form.
        rules: the number of the normalising rules that made the words.
    """

    raw: Strings
    lexicon: Strings
    words: Ragged
    form: np.ndarray
    rules: int

    @classmethod
    def of(cls, texts: Sequence[str], rules: int = NEWEST_RULES) -> Texts:
        """The pool of these texts, in their order, split into words by the given rules."""
        seen: dict[str, int] = defaultdict(count().__next__)
        ids, lengths = array("i"), array("i")
        wordings = []
        for text in texts:
            words = normalise(text, rules) or [NO_WORDS]
            ids.extend(map(seen.__getitem__, words))
            lengths.append(len(words))
            wordings.append(" ".join(words))
        lexicon, renumbered = _sorted_lexicon(list(seen))
        word_rows = Ragged(renumbered[np.asarray(ids)], pointers(np.asarray(lengths)))
        return cls(Strings.of(texts), lexicon, word_rows, hashes_of(wordings), rules)

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, text: int) -> str:
        return self.raw[text]

    @cached_property
    def strings(self) -> list[str]:
        """All texts as Python strings, for those who read many."""
        return list(self.raw)

    @cached_property
    def spelling(self) -> np.ndarray:
        """``[T]`` hashes of the texts as they were written, the same in any corpus and under any rules."""
        return hashes_of(self.raw)

    def normalised(self, rules: int) -> Texts:
        """The same texts under the same ids, split into words by the given rules. The work is done once."""
        if rules == self.rules:
            return self
        if rules not in RULES:
            raise InputError(f"`rules` must be one of {RULES}, not {rules!r}")
        if rules not in self._by_rules:
            self._by_rules[rules] = Texts.of(list(self.raw), rules)
        return self._by_rules[rules]

    @cached_property
    def _by_rules(self) -> dict[int, Texts]:
        return {}

    def extended(self, texts: Sequence[str]) -> Texts:
        """This pool with ``texts`` at its end."""
        more = Texts.of(texts, self.rules)
        lexicon, renumbered = _sorted_lexicon([*self.lexicon, *more.lexicon])
        words = Ragged.join([self.words, Ragged(more.words.values + len(self.lexicon), more.words.ptr)])
        return Texts(
            Strings(Ragged.join([self.raw.utf8, more.raw.utf8])),
            lexicon,
            Ragged(renumbered[words.values], words.ptr),
            np.concatenate([self.form, more.form]),
            self.rules,
        )

    def containing(self, words: Collection[str]) -> np.ndarray:
        """``[T]``: whether each text has any of the words."""
        wanted = np.array([word in words for word in self.lexicon])
        return np.logical_or.reduceat(wanted[self.words.values], self.words.ptr[:-1])


def _sorted_lexicon(words: list[str]) -> tuple[Strings, np.ndarray]:
    # Sorted, so that nothing computed from word ids depends on the order of a file's records.
    position = {word: number for number, word in enumerate(sorted(set(words)))}
    return Strings.of(position), np.array([position[word] for word in words], np.int32)
