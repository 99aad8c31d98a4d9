"""The distinct texts of a batch, laid out as a prefix tree so that "no", "no it" and "no it is" share work."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dialoggraph.data.ragged import Ragged

# A block's gates should fit the CPU's cache.
BLOCK_NODES = 1024


class Block(NamedTuple):
    """Tree nodes ``start`` to ``stop``, all at one depth. Their distinct parents are ``parents[first:last]``."""

    start: int
    stop: int
    first: int
    last: int


class PrefixTree(NamedTuple):
    """N nodes, one for each distinct prefix. Parents come before their children, and siblings together.

    Attributes:
        words: ``[U]`` distinct token ids.
        word: ``[N]``: each node's last token, as a position in ``words``.
        parents: each block's distinct parents, one block after another. First words have none.
        first_child: for each of ``parents``, where in the block its children start.
        parent: ``[N]``: each node's parent, as a position among its block's parents.
    """

    words: Tensor
    word: Tensor
    parents: Tensor
    first_child: Tensor
    parent: Tensor
    blocks: tuple[Block, ...]


class TextTable(NamedTuple):
    """T distinct token sequences.

    Attributes:
        tokens: ``[T, L]`` token ids, padded with 0.
        path: ``[T, L]``: the tree node that each token ends.
        end: ``[T]``: the tree node of each whole text.
        lengths: ``[T]``, which stay on the host.
        spelling: for a pretrained encoder, the word behind each token.
        sentence_vectors: ``[T, D]``, that encoder's output, where it is known beforehand.
    """

    tokens: Tensor
    path: Tensor
    end: Tensor
    tree: PrefixTree
    lengths: np.ndarray
    spelling: dict[int, str] | None = None
    sentence_vectors: Tensor | None = None

    def sentences(self) -> list[str]:
        """Each text as its words with spaces between them. It needs ``spelling``."""
        spelling = self.spelling or {}
        return [" ".join(spelling[token] for token in row if token) for row in self.tokens.tolist()]

    @classmethod
    def of(
        cls, texts: Ragged, spelling: Mapping[int, str] | None = None, wide: bool = False
    ) -> tuple[TextTable, np.ndarray]:
        """The table of non-empty token sequences, and each one's row in it. Their order does not matter.

        A ``wide`` tree has one block for each depth, as suits a GPU.
        """
        tokens, lengths = texts.padded(0), texts.lengths
        base = int(tokens.max()) + 1
        path = np.zeros_like(tokens)
        levels, count = [], 0
        alive, node = np.arange(len(tokens)), np.zeros(len(tokens), np.int64)
        for depth in range(tokens.shape[1]):
            goes_on = lengths[alive] > depth
            alive = alive[goes_on]
            level, node = np.unique(node[goes_on] * base + tokens[alive, depth], return_inverse=True)
            path[alive, depth] = node = node + count
            levels.append(np.divmod(level, base))
            count += len(level)
        end, first, row = np.unique(path[np.arange(len(path)), lengths - 1], return_index=True, return_inverse=True)
        columns = torch.from_numpy(tokens[first]), torch.from_numpy(path[first]), torch.from_numpy(end)
        tree = _tree(levels, count if wide else BLOCK_NODES)
        used = None if spelling is None else {token: spelling[token] for token in tree.words.tolist()}
        return cls(*columns, tree, lengths[first], used), row


def _tree(levels: list[tuple[np.ndarray, np.ndarray]], block_nodes: int) -> PrefixTree:
    """``levels`` holds for each depth its nodes' parents and tokens."""
    parent = np.concatenate([parents for parents, _ in levels])
    words, word = np.unique(np.concatenate([tokens for _, tokens in levels]), return_inverse=True)
    depths = np.cumsum([0, *(len(tokens) for _, tokens in levels)]).tolist()
    starts = [start for low, high in pairwise(depths) for start in range(low, high, block_nodes)]
    bounds = np.array([*starts, len(parent)])

    opens_family = np.diff(parent, prepend=-1) != 0
    opens_family[starts] = True
    opens_family[: depths[1]] = False
    families = np.concatenate([[0], np.cumsum(opens_family)])
    block_start = np.repeat(starts, np.diff(bounds))
    blocks = zip(starts, bounds[1:].tolist(), families[starts].tolist(), families[bounds[1:]].tolist(), strict=True)
    return PrefixTree(
        words=torch.from_numpy(words),
        word=torch.from_numpy(word),
        parents=torch.from_numpy(parent[opens_family]),
        first_child=torch.from_numpy((np.arange(len(parent)) - block_start)[opens_family]),
        parent=torch.from_numpy(families[1:] - 1 - families[block_start]),
        blocks=tuple(Block(*block) for block in blocks),
    )
