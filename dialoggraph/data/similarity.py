"""Nearest neighbours among short texts, by TF-IDF."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from dialoggraph.data.ragged import Ragged, ranges
from dialoggraph.data.text.normalise import NEWEST_RULES

if TYPE_CHECKING:
    from scipy import sparse

POSITIONAL_WORDS = 3
# So few that their similarities stay in the CPU's cache while they are transposed.
_QUERIES_AT_ONCE = 48


def tf_idf(words: Ragged) -> sparse.csr_array:
    """Unit-length rows over the words, with the first three also counted by their position."""
    from scipy import sparse

    row, position = words.row_of_value, ranges(0, words.lengths)
    early = position < POSITIONAL_WORDS
    anywhere = words.values.astype(np.int64) * (POSITIONAL_WORDS + 1)
    _, column = np.unique(np.concatenate([anywhere, anywhere[early] + position[early] + 1]), return_inverse=True)
    counts = sparse.csr_array((np.ones(len(column)), (np.concatenate([row, row[early]]), column)))
    idf = np.log((1 + len(words)) / (1 + np.bincount(counts.indices))) + 1
    weighted = counts * idf
    return sparse.csr_array(weighted / np.sqrt(weighted.power(2).sum(axis=1))[:, None], dtype=np.float32)


def nearest(words: Ragged, group: np.ndarray, count: int, rules: int = NEWEST_RULES) -> np.ndarray:
    """``[N, count]``: for each text the most similar ones outside its group, and -1 where they run out.

    A group's texts must lie next to each other. Of equally similar texts the earlier comes first, except under the
    normalising ``rules`` 1, whose stored runs must find the candidates that they began with.
    """
    highest = _highest_by_torch if rules == 1 else _highest
    vectors = tf_idf(words)
    bounds = np.flatnonzero(np.diff(group, prepend=-1, append=-1))
    run = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    neighbours = np.full((len(words), count), -1)
    for start in range(0, len(words), _QUERIES_AT_ONCE):
        queries = slice(start, start + _QUERIES_AT_ONCE)
        similarity = vectors @ vectors[queries].T.toarray(order="C")
        first, size = bounds[run[queries]], np.diff(bounds)[run[queries]]
        similarity[ranges(first, size), np.repeat(np.arange(len(size)), size)] = -1
        best = highest(similarity.T, min(count, len(words)))
        neighbours[queries, : best.shape[1]] = np.where(np.take_along_axis(similarity.T, best, axis=1) >= 0, best, -1)
    return neighbours


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's ``count`` highest values, which are float32 and either at least 0 or -1."""
    # Such floats are ordered as their bits are, so one integer holds a value and then its column.
    keys = np.left_shift(values.view(np.int32), 32, dtype=np.int64, order="C")
    keys -= np.arange(values.shape[1])
    keys.partition(-count, axis=1)
    return -np.sort(keys[:, -count:], axis=1)[:, ::-1] & 0xFFFFFFFF


def _highest_by_torch(values: np.ndarray, count: int) -> np.ndarray:
    import torch

    return torch.from_numpy(values).contiguous().topk(count).indices.numpy()
