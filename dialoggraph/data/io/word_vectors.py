"""Pretrained word vectors from text files, as GloVe, word2vec and fastText write them."""

import codecs
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.io.packed_files import unpacked
from dialoggraph.errors import InputError

MAX_LINE_BYTES = 2**20
_HEADER = re.compile(rb"\d+[ \t]+\d+")


class WordVectors(NamedTuple):
    """The vectors of W words.

    Attributes:
        vectors: ``[W, D]`` float32, in the order of the words. The row of a word that was not found is zero.
        found: ``[W]``: whether the file has each word.
    """

    vectors: np.ndarray
    found: np.ndarray


def read_word_vectors(path: StrPath, words: Sequence[str]) -> WordVectors:
    """Read the vectors of some words in one pass, keeping nothing else in memory.

    Args:
        path: A UTF-8 file with a word and its numbers on each line, perhaps after word2vec's line of two counts.
            It may be gzipped, or the only such file in a zip.
        words: The words to look up. A word that the file has only with capitals gets the first such vector.
    """
    wanted = set(words)
    exact: dict[str, np.ndarray] = {}
    capitalised: dict[str, np.ndarray] = {}
    width = 0
    for number, line in _lines(path):
        if not width:
            width = len(_vector(line.split()[1:], None, path, number))
        word = line.split(None, 1)[0].decode(errors="replace")
        chosen = exact if word in wanted else capitalised
        key = word if word in wanted else word.lower()
        if key in wanted and key not in chosen:
            values = line.split()[1:]
            # A few of GloVe's entries hold spaces, as in "at name@domain.com".
            if len(values) <= width or re.fullmatch(rb"[-+]?\.?\d[\d.e+-]*", values[0]):
                chosen[key] = _vector(values, width, path, number)
    known = capitalised | exact
    if not known:
        raise InputError.at(path, None, f"it has a vector for none of the {len(words)} words")
    vectors = np.stack([known.get(word, np.zeros(width, np.float32)) for word in words])
    return WordVectors(vectors, np.array([word in known for word in words]))


def _lines(path: StrPath) -> Iterator[tuple[int, bytes]]:
    with unpacked(path, (".txt", ".vec"), "text") as (stream, _):
        for number, raw in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES), b""), 1):
            if len(raw) == MAX_LINE_BYTES:
                raise InputError.at(path, f"line {number}", "it is too long for a word and its vector")
            line = raw.removeprefix(codecs.BOM_UTF8).strip()
            if line and not (number == 1 and _HEADER.fullmatch(line)):
                yield number, line


def _vector(values: list[bytes], width: int | None, path: StrPath, number: int) -> np.ndarray:
    try:
        vector = np.array([float(value) for value in values], np.float32)
    except ValueError:
        vector = np.zeros(0, np.float32)
    if not len(vector) or not np.isfinite(vector).all():
        cause = "it is not a word followed by finite numbers: word vectors are read from UTF-8 text, not binary files"
        raise InputError.at(path, f"line {number}", cause)
    if width is not None and len(vector) != width:
        raise InputError.at(path, f"line {number}", f"it has {len(vector)} numbers, and the first vector has {width}")
    return vector
