"""A network with its tokenizer, as a ranker of candidates."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch
from tqdm import tqdm

from dialoggraph.data.collate import Collator, moved
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.features import Features
from dialoggraph.data.ragged import Ragged, in_runs, pointers
from dialoggraph.data.rounds import Edges, RoundDataset
from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenizer import PAD, Tokenizer
from dialoggraph.game.conversation import Conversation
from dialoggraph.hardware import Hardware
from dialoggraph.models.base import Stored, pretrained_for
from dialoggraph.models.graph.network import EncodedCandidates, Network
from dialoggraph.models.ranker import Ranker, Scored
from dialoggraph.models.settings import ImageInput, ModelSettings
from dialoggraph.nn.text.cached_encoder import CachedEncoder
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder

NODES_AT_ONCE = 3600
TEXTS_AT_ONCE = 4096


class Model(Network, Stored, Ranker):
    """Ranks answers or next questions by their encodings."""

    def __init__(
        self,
        settings: ModelSettings,
        tokenizer: Tokenizer,
        image_input: ImageInput | None = None,
        sentence_encoder: SentenceEncoder | None = None,
    ) -> None:
        sentence_encoder = sentence_encoder or pretrained_for(settings)
        super().__init__(settings, len(tokenizer), image_input.width if image_input else None, sentence_encoder)
        self.task, self.tokenizer, self.image_input = settings.ranked, tokenizer, image_input

    def converse(self, caption: str, candidates: Sequence[str], image: Any = None) -> Conversation:
        """Start a live dialog, in which no text is encoded twice. ``image`` is as for `answer`."""
        twin = copy(self)
        twin._modules = self._modules | {"text_encoder": CachedEncoder(self.text_encoder)}
        return Conversation(twin, caption, candidates, image)

    def dataset(self, corpus: Corpus, edges: Edges = "query") -> RoundDataset:
        """The corpus's rounds as this model reads them."""
        return RoundDataset(corpus, self.task, edges, "joined" if self.settings.reasoner == "joined" else "pairs")

    def collator(self, corpus: Corpus, features: Features | None = None) -> Collator:
        """The collator for `dataset`, once the features are known to be of this model's kind."""
        features = self.checked_features(features, corpus.source)
        return Collator(corpus, self.tokenizer, features, spelled=self.settings.pretrained is not None)

    def score_rounds(
        self,
        corpus: Corpus,
        rounds: np.ndarray,
        features: Features | None = None,
        hardware: Hardware | None = None,
        edges: Edges = "query",
        cut: np.ndarray | None = None,
    ) -> Scored:
        dataset, collator = self.dataset(corpus, edges), self.collator(corpus, features)
        batches = _batches(dataset, rounds)
        with self.evaluating(hardware) as hardware:
            device, collator.wide = hardware.device, hardware.device.type != "cpu"
            bank = self._encode_candidates(collator, [rounds[batch] for batch in batches], device)
            parts = []
            for batch in tqdm(batches, "scoring", unit="batch", leave=False, disable=None, delay=1):
                graphs = dataset.graphs(rounds[batch])
                if cut is not None:
                    removed = graphs.ptr[:-1] + torch.from_numpy(cut[batch])
                    graphs.edge_index = graphs.edge_index[:, ~torch.isin(graphs.edge_index[0], removed)]
                parts.append(self._score_graphs(graphs, collator, bank, device))
        return Scored.join(parts)

    def _score_graphs(self, graphs: Batch, collator: Collator, bank: EncodedCandidates, device: torch.device) -> Scored:
        texts, graphs.candidates = graphs.candidates, graphs.candidates[:, :0]
        real = texts >= 0
        used, row = bank.row[texts[real]].unique(return_inverse=True)
        rows = torch.full_like(texts, -1).masked_scatter(real, row)
        candidates = moved(EncodedCandidates(bank.vectors[used], bank.tokens[used], rows), device)
        graph = self.encode(collator(graphs).to(device))
        inferred = self.infer(graph)
        edges = graphs.batch[graphs.edge_index[1]].bincount(minlength=len(texts))
        attention = (graph.attention if inferred.attention is None else inferred.attention).float().cpu().numpy()
        before_padding = attention[:, ::-1].cumsum(axis=1)[:, ::-1] > 0
        return Scored(
            scores=Ragged.from_padded(self.score(graph, inferred, candidates).cpu().numpy(), real.numpy()),
            weights=Ragged(inferred.alpha.T.cpu().numpy(), pointers(edges.numpy())),
            attention=Ragged.from_padded(attention, before_padding),
        )

    def _encode_candidates(
        self, collator: Collator, batches: list[np.ndarray], device: torch.device
    ) -> EncodedCandidates:
        """Every candidate of all batches, encoded once. Here ``row`` has one entry for each text of the corpus."""
        options = collator.corpus.candidates(self.task).options
        used = np.zeros(len(collator.corpus.texts), bool)
        for rounds in batches:
            used[options.take(rounds).values] = True
        # Sorted, so that texts with a common prefix fall into the same table.
        tokens, position = np.unique(collator.tokens(np.flatnonzero(used)).padded(PAD), axis=0, return_inverse=True)
        vectors = []
        for start in range(0, len(tokens), TEXTS_AT_ONCE):
            part = tokens[start : start + TEXTS_AT_ONCE]
            table, rows = TextTable.of(Ragged.from_padded(part, part != PAD), collator.spelling, collator.wide)
            vectors.append(self.text_encoder(moved(table, device)).vectors[rows])
        row = np.zeros(len(used), np.int64)
        row[used] = position.ravel()
        return EncodedCandidates(torch.cat(vectors), torch.from_numpy(tokens), torch.from_numpy(row))


def _batches(dataset: RoundDataset, rounds: np.ndarray) -> list[np.ndarray]:
    """Positions in ``rounds``, in runs that take about the memory of 32 ten-round dialogs, whatever their shape."""
    corpus = dataset.corpus
    nodes, options = corpus.position[rounds] + 2, corpus.candidates(dataset.task).options.lengths[rounds]
    new_image = np.diff(corpus.dialog_of[rounds], prepend=-1) != 0
    cost = nodes + 30 * new_image + options // 50 + (dataset.edges == "all") * nodes**2 // 8
    return in_runs(np.arange(len(rounds)), cost, NODES_AT_ONCE)
