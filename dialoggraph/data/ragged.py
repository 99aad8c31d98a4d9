"""Rows of differing length in two flat arrays, so that no row is a Python object."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike


def pointers(lengths: ArrayLike) -> np.ndarray:
    """Where each row starts, and last where the final one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
    """``start, start + 1, ...`` for each start and length, joined.

    >>> ranges(np.array([10, 20]), np.array([2, 3])).tolist()
    [10, 11, 20, 21, 22]
    """
    ptr = pointers(lengths)
    return np.arange(ptr[-1]) + np.repeat(starts - ptr[:-1], lengths)


def in_runs(items: np.ndarray, cost: np.ndarray, limit: int) -> list[np.ndarray]:
    """``items`` in runs whose ``cost`` adds up to about ``limit``."""
    return np.split(items, np.flatnonzero(np.diff(cost.cumsum() // limit)) + 1)


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row i is ``values[ptr[i]:ptr[i + 1]]``."""

    values: np.ndarray
    ptr: np.ndarray

    @classmethod
    def from_padded(cls, matrix: np.ndarray, real: np.ndarray) -> Ragged:
        """The values of ``matrix`` ``[N, L]`` where the mask ``real`` ``[N, L]`` is true, row by row."""
        return cls(matrix[real], pointers(real.sum(axis=1)))

    @classmethod
    def join(cls, parts: Iterable[Ragged]) -> Ragged:
        """The rows of all parts, one part after another."""
        values, lengths = zip(*((part.values, part.lengths) for part in parts), strict=True)
        return cls(np.concatenate(values), pointers(np.concatenate(lengths)))

    def __len__(self) -> int:
        return len(self.ptr) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.ptr[row] : self.ptr[row + 1]]

    @property
    def lengths(self) -> np.ndarray:
        """How many values each row has."""
        return np.diff(self.ptr)

    @property
    def row_of_value(self) -> np.ndarray:
        """For each of ``values``, the row that it lies in."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def take(self, rows: np.ndarray, limit: np.ndarray | int | None = None) -> Ragged:
        """The given rows, each cut at ``limit`` values."""
        starts = self.ptr[rows]
        lengths = self.ptr[rows + 1] - starts
        if limit is not None:
            lengths = np.minimum(lengths, limit)
        return Ragged(self.values[ranges(starts, lengths)], pointers(lengths))

    def between(self, start: int, stop: int) -> Ragged:
        """Rows ``start`` to ``stop``, without a copy."""
        ptr = self.ptr[start : stop + 1]
        return Ragged(self.values[ptr[0] : ptr[-1]], ptr - ptr[0])

    def padded(self, fill: float, width: int = 0) -> np.ndarray:
        """The rows as a matrix ``[rows, max(width, longest row)]``, with ``fill`` after each row's end."""
        lengths = self.lengths
        real = np.arange(max(width, lengths.max(initial=0))) < lengths[:, None]
        matrix = np.full(real.shape, fill, self.values.dtype)
        matrix[real] = self.values
        return matrix


@dataclass(frozen=True, eq=False)
class Strings:
    """A list of strings as one buffer of UTF-8."""

    utf8: Ragged

    @classmethod
    def of(cls, strings: Iterable[str]) -> Strings:
        """The strings in one buffer. A lone surrogate becomes a question mark."""
        encoded = [string.encode(errors="replace") for string in strings]
        return cls(Ragged(np.frombuffer(b"".join(encoded), np.uint8), pointers([len(item) for item in encoded])))

    def __len__(self) -> int:
        return len(self.utf8)

    def __getitem__(self, row: int) -> str:
        return self.utf8[row].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        content = self.utf8.values.tobytes()
        return (content[start:stop].decode() for start, stop in pairwise(self.utf8.ptr.tolist()))
