"""All candidates of an evaluation, encoded once."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch

from dialoggraph.data.collate import Collator, moved
from dialoggraph.data.corpus import Task
from dialoggraph.data.ragged import Ragged
from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.nn.reasoners import EncodedCandidates

TEXTS_AT_ONCE = 4096


class CandidateBank:
    """The vectors of the candidates of some batches of rounds.

    Args:
        collator: The collator of the rounds' corpus.
        task: Whether the candidates are answers or next questions.
        batches: The rounds of each batch.
        encode: Gives the vectors ``[T, H]`` of a table of texts, which may be on any device.
    """

    def __init__(
        self, collator: Collator, task: Task, batches: list[np.ndarray], encode: Callable[[TextTable], Tensor]
    ) -> None:
        options = collator.corpus.candidates(task).options
        used = np.zeros(len(collator.corpus.texts), bool)
        for rounds in batches:
            used[options.take(rounds).values] = True
        # Sorted, so that texts with a common prefix fall into the same table.
        tokens, position = np.unique(collator.tokens(np.flatnonzero(used)).padded(PAD), axis=0, return_inverse=True)
        vectors = []
        for start in range(0, len(tokens), TEXTS_AT_ONCE):
            part = tokens[start : start + TEXTS_AT_ONCE]
            table, rows = collator.table_of(Ragged.from_padded(part, part != PAD))
            vectors.append(encode(table)[rows])
        self._vectors = torch.cat(vectors)
        self._tokens = torch.from_numpy(tokens)
        self._row = torch.zeros(len(used), dtype=torch.long)
        self._row[torch.from_numpy(used)] = torch.from_numpy(position.ravel())

    def take(self, graphs: Batch) -> tuple[EncodedCandidates, Tensor]:
        """Take the candidates out of a batch. Return their encodings, and the mask ``[B, K]`` of the real ones."""
        texts = graphs.candidates
        graphs.candidates = texts[:, :0]
        real = texts >= 0
        used, row = self._row[texts[real]].unique(return_inverse=True)
        rows = torch.full_like(texts, -1).masked_scatter(real, row)
        return moved(EncodedCandidates(self._vectors[used], self._tokens[used], rows), self._vectors.device), real
