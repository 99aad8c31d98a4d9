"""Token sequences as one tree, so that a beginning that they share is run once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np


class PrefixTree(NamedTuple):
    """N nodes, each a token that the model reads. The root is the prompt's last token.

    Attributes:
        tokens: ``[N]``.
        depths: ``[N]``, 0 for the root.
        sees: ``[N, N]``, whether a node is the other or comes after it on one path.
        paths: For each sequence, the nodes that predict its tokens. Its last token predicts nothing, so it is no node.
    """

    tokens: list[int]
    depths: list[int]
    sees: np.ndarray
    paths: list[list[int]]

    @classmethod
    def of(cls, root: int, sequences: Sequence[Sequence[int]]) -> PrefixTree:
        """Build the tree of the sequences that can follow the token ``root``."""
        children: dict[tuple[int, int], int] = {}
        paths = []
        for sequence in sequences:
            path = [0]
            for token in sequence[:-1]:
                path.append(children.setdefault((path[-1], token), len(children) + 1))
            paths.append(path[: len(sequence)])
        sees = np.eye(len(children) + 1, dtype=bool)
        for (parent, _), node in children.items():
            sees[node] |= sees[parent]
        return cls([root, *(token for _, token in children)], (sees.sum(axis=1) - 1).tolist(), sees, paths)


def groups_of(sequences: Sequence[Sequence[int]], max_nodes: int) -> Iterator[list[int]]:
    """Yield the sequences' numbers in groups whose trees have about ``max_nodes`` nodes at most.

    They are sorted by their tokens, so no score depends on the order in which they were given.
    """
    group: list[int] = []
    nodes = 0
    for number in sorted(range(len(sequences)), key=lambda number: tuple(sequences[number])):
        read = sequences[number][:-1]
        nodes += len(read) - (common_length(sequences[group[-1]][:-1], read) if group else 0)
        if group and nodes > max_nodes:
            yield group
            group = []
            nodes = len(read)
        group.append(number)
    yield group


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    """Return how many tokens two sequences share at their start."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((place for place, (one, other) in pairs if one != other), min(len(first), len(second)))
