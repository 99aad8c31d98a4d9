"""The texts of many batches of an evaluation, encoded together so that each prefix is read once."""

from collections.abc import Callable, Iterator
from itertools import repeat

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch

from dialoggraph.data.collate import Collator, RoundBatch, moved
from dialoggraph.data.corpus import Task
from dialoggraph.data.ragged import Ragged
from dialoggraph.data.rounds import RoundDataset
from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.nn.reasoners import EncodedCandidates

TEXTS_AT_ONCE = 4096
BATCHES_AT_ONCE = 40

Encode = Callable[[TextTable], Tensor]


class TextBank:
    """The ``vectors`` ``[T, H]`` and ``tokens`` ``[T, L]`` of the distinct texts among some passages.

    Args:
        collator: The collator of the passages' corpus.
        passages: Their ids, ascending.
        encode: Gives the vectors of a table of texts, which may be on any device.
    """

    def __init__(self, collator: Collator, passages: np.ndarray, encode: Encode) -> None:
        # Sorted, so that texts with a common prefix fall into the same table.
        tokens, position = np.unique(collator.tokens(passages).padded(PAD), axis=0, return_inverse=True)
        vectors = []
        for start in range(0, len(tokens), TEXTS_AT_ONCE):
            part = tokens[start : start + TEXTS_AT_ONCE]
            table, rows = collator.table_of(Ragged.from_padded(part, part != PAD))
            vectors.append(encode(table)[rows])
        self.vectors = torch.cat(vectors)
        self.tokens = torch.from_numpy(tokens)
        self._row = np.full(passages[-1] + 1, -1)
        self._row[passages] = position.ravel()

    def rows(self, passages: Tensor) -> np.ndarray:
        """Each passage's row in ``vectors`` and ``tokens``."""
        return self._row[passages.numpy()]


class NodeBank:
    """The vectors of the nodes' texts, kept for ``BATCHES_AT_ONCE`` batches at a time.

    Args:
        collator: The collator of the rounds' corpus.
        dataset: The rounds' graphs.
        batches: The rounds of each batch, in the order in which they will be taken.
        encode: As for `TextBank`.
    """

    def __init__(self, collator: Collator, dataset: RoundDataset, batches: list[np.ndarray], encode: Encode) -> None:
        def banks() -> Iterator[TextBank]:
            for start in range(0, len(batches), BATCHES_AT_ONCE):
                group = batches[start : start + BATCHES_AT_ONCE]
                passages = np.unique(dataset.graphs(np.concatenate(group)).text.numpy())
                yield from repeat(TextBank(collator, passages, encode), len(group))

        self._banks = banks()

    def take(self, batch: RoundBatch) -> Tensor:
        """The vectors ``[T, H]`` for the rows of the next batch's ``texts``, which holds no candidates."""
        bank = next(self._banks)
        rows = np.empty(len(batch.texts.tokens), np.int64)
        rows[batch.text_row.numpy()] = bank.rows(batch.graphs.text)
        return bank.vectors[torch.from_numpy(rows)]


class CandidateBank:
    """The vectors of the candidates of some batches of rounds.

    Args:
        collator: The collator of the rounds' corpus.
        task: Whether the candidates are answers or next questions.
        batches: The rounds of each batch.
        encode: As for `TextBank`.
    """

    def __init__(self, collator: Collator, task: Task, batches: list[np.ndarray], encode: Encode) -> None:
        options = collator.corpus.candidates(task).options
        used = np.zeros(len(collator.corpus.texts), bool)
        for rounds in batches:
            used[options.take(rounds).values] = True
        self._bank = TextBank(collator, np.flatnonzero(used), encode)

    def take(self, graphs: Batch) -> tuple[EncodedCandidates, Tensor]:
        """Take the candidates out of a batch. Return their encodings, and the mask ``[B, K]`` of the real ones."""
        bank, texts = self._bank, graphs.candidates
        graphs.candidates = texts[:, :0]
        real = texts >= 0
        used, row = map(torch.from_numpy, np.unique(bank.rows(texts[real]), return_inverse=True))
        rows = torch.full_like(texts, -1).masked_scatter(real, row)
        return moved(EncodedCandidates(bank.vectors[used], bank.tokens[used], rows), bank.vectors.device), real
