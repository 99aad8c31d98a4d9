"""Round graphs to a batch in which every text and every image appears once."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.images.features import Features, ImageTable
from dialoggraph.data.ragged import Ragged
from dialoggraph.data.text.passages import Passages
from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenizer import Tokenizer


class RoundBatch(NamedTuple):
    """B rounds with N nodes in all, beside the tables that they point into.

    Attributes:
        graphs: the rounds, as `RoundDataset` describes them.
        views: ``[2, P]``: the distinct pairs of a row of ``texts`` and a row of ``images``. A history node is
            the same view in all later rounds.
        node_view: ``[N]``: each node's column in ``views``.
        candidate_row: ``[B, K]``: each candidate's row in ``texts``, or -1 for padding.
        most_nodes: the largest graph's size, known here so that a GPU need not be asked.
    """

    graphs: Batch
    texts: TextTable
    images: ImageTable | None
    views: Tensor
    node_view: Tensor
    candidate_row: Tensor
    most_nodes: int

    def to(self, device: torch.device) -> RoundBatch:
        return moved(self, device)


def moved(value: Any, device: torch.device) -> Any:
    """Tensors, graphs and named tuples of them on ``device``."""
    if isinstance(value, Tensor):
        return value.to(device, non_blocking=True)
    if isinstance(value, Data):
        return copy(value).to(device, non_blocking=True)
    return type(value)(*(moved(part, device) for part in value)) if hasattr(value, "_fields") else value


class SentenceVectors(NamedTuple):
    """A frozen encoder's ``vectors``, and each passage's ``row`` in them."""

    vectors: np.ndarray
    row: np.ndarray


class Collator:
    """The ``collate_fn`` for torch's DataLoader over a `RoundDataset`. It also takes a ready Batch.

    With ``spelled``, tables carry their words for a pretrained encoder, which may know those that the
    tokenizer does not. Setting ``sentence_vectors`` spares that encoder its work, and ``wide``
    lays the texts out for a GPU.
    """

    def __init__(
        self, corpus: Corpus, tokenizer: Tokenizer, features: Features | None = None, spelled: bool = False
    ) -> None:
        if features is not None:
            features.check_covers(corpus)
        self.corpus, self.features = corpus, features
        lexicon = list(corpus.texts.lexicon)
        self._token_of_word = tokenizer.distinct_ids(lexicon) if spelled else tokenizer.ids(lexicon)
        self.spelling = dict(zip(self._token_of_word.tolist(), lexicon, strict=True)) if spelled else None
        self.sentence_vectors: SentenceVectors | None = None
        self.wide = False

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
        return RoundBatch(graphs, texts, images, seen, nodes, options, int(graphs.ptr.diff().max()))

    def tokens(self, passages: np.ndarray) -> Ragged:
        words = Passages(self.corpus).words(passages)
        return Ragged(self._token_of_word[words.values], words.ptr)

    def text_table(self, passages: np.ndarray) -> tuple[TextTable, np.ndarray]:
        """The table of the distinct texts among ``passages``, and each passage's row in it."""
        distinct, position = np.unique(passages, return_inverse=True)
        table, row = TextTable.of(self.tokens(distinct), self.spelling, self.wide)
        if (known := self.sentence_vectors) is not None:
            one_of_each = distinct[np.unique(row, return_index=True)[1]]
            table = table._replace(sentence_vectors=torch.from_numpy(known.vectors[known.row[one_of_each]]))
        return table, row[position]

    def image_vectors(self, dialogs: np.ndarray) -> Tensor:
        """``[dialogs, C]``, at unit length; without features C is 0."""
        if self.features is None:
            return torch.empty(len(dialogs), 0)
        return self.features.vectors([self.corpus.image_keys[dialog] for dialog in dialogs])

    def _image_table(self, dialogs: np.ndarray) -> tuple[ImageTable | None, np.ndarray]:
        if self.features is None:
            return None, np.zeros_like(dialogs)
        distinct, position = np.unique(dialogs, return_inverse=True)
        keys, row = np.unique([self.corpus.image_keys[dialog] for dialog in distinct], return_inverse=True)
        return self.features.read(keys.tolist()), row[position]
