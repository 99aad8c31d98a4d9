"""Round graphs to a batch in which every text and every image appears once."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from dialoggraph.data.corpus import ABSENT
from dialoggraph.data.images.features import Features, ImageTable
from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenized import TokenizedCorpus


class RoundBatch(NamedTuple):
    """B rounds with N nodes in all, beside the tables that they point into.

    Attributes:
        graphs: the rounds, as `RoundDataset` describes them.
        views: ``[2, P]``: the distinct pairs of a row of ``texts`` and a row of ``images``. A history node is
            the same view in all later rounds.
        node_view: ``[N]``: each node's column in ``views``.
        candidate_row: ``[B, K]``: each candidate's row in ``texts``, or -1 for padding.
        most_nodes: the largest graph's size, known here so that a GPU need not be asked.
        longest_query: the number of words in the longest query, likewise.
    """

    graphs: Batch
    texts: TextTable
    images: ImageTable | None
    views: Tensor
    node_view: Tensor
    candidate_row: Tensor
    most_nodes: int
    longest_query: int

    @property
    def text_row(self) -> Tensor:
        """``[N]``: each node's row in ``texts``."""
        return self.views[0, self.node_view]

    @property
    def query_row(self) -> Tensor:
        """``[B]``: the row of each round's query in ``texts``."""
        return self.text_row[self.graphs.ptr[1:] - 1]

    @property
    def image_row(self) -> Tensor:
        """``[B]``: each round's row in ``images``."""
        return self.views[1, self.node_view[self.graphs.ptr[:-1]]]

    def to(self, device: torch.device | str) -> RoundBatch:
        return moved(self, device)


def moved(value: Any, device: torch.device | str) -> Any:
    """Tensors, graphs, and tuples, lists and dicts of them on ``device``."""
    if isinstance(value, Tensor):
        return value.to(device, non_blocking=True)
    if isinstance(value, Data):
        return copy(value).to(device, non_blocking=True)
    if isinstance(value, dict):
        return {key: moved(part, device) for key, part in value.items()} if _holds_tensors(value.values()) else value
    if hasattr(value, "_fields"):
        return type(value)(*(moved(part, device) for part in value))
    if isinstance(value, tuple | list) and _holds_tensors(value):
        return type(value)(moved(part, device) for part in value)
    return value


def _holds_tensors(parts: Iterable[Any]) -> bool:
    return any(isinstance(part, Tensor | Data) for part in parts)


@dataclass(eq=False)
class Collator(TokenizedCorpus):
    """Turns round graphs into a `RoundBatch`. Get one from ``model.collator(corpus, features)``.

    Give it to torch's DataLoader as ``collate_fn``, or call it on a batch from PyG's.

    Args:
        corpus: The dialogs that the rounds are from.
        tokenizer: The model's vocabulary.
        features: The features of the dialogs' images, or None for a text-only model.
    """

    features: Features | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.features is not None:
            self.features.check_covers(self.corpus)

    def __call__(self, rounds: Sequence[Data] | Batch) -> RoundBatch:
        graphs = rounds if isinstance(rounds, Batch) else Batch.from_data_list(list(rounds))
        candidates = graphs.candidates.numpy()
        real = candidates != ABSENT
        texts, rows = self.text_table(np.concatenate([graphs.text.numpy(), candidates[real]]))
        candidate_row = np.full(candidates.shape, ABSENT)
        candidate_row[real] = rows[graphs.num_nodes :]

        images, image_row = self._image_table(graphs.image.numpy())
        count = len(texts.tokens)
        views, node_view = np.unique(
            image_row[graphs.batch.numpy()] * count + rows[: graphs.num_nodes], return_inverse=True
        )
        pairs = np.stack([views % count, views // count])
        seen, nodes, options = map(torch.from_numpy, (pairs, node_view, candidate_row))
        longest_query = int(texts.lengths[rows[graphs.ptr[1:].numpy() - 1]].max())
        return RoundBatch(graphs, texts, images, seen, nodes, options, int(graphs.ptr.diff().max()), longest_query)

    def _image_table(self, dialogs: np.ndarray) -> tuple[ImageTable | None, np.ndarray]:
        if self.features is None:
            return None, np.zeros_like(dialogs)
        distinct, position = np.unique(dialogs, return_inverse=True)
        keys, row = np.unique([self.corpus.image_ids[dialog] for dialog in distinct], return_inverse=True)
        return self.features.read(keys.tolist()), row[position]
