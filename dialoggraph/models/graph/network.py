"""The one network behind every preset: encode, infer, score."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from dialoggraph.data.collate import RoundBatch
from dialoggraph.models.settings import ModelSettings
from dialoggraph.nn import ConstantLink, CuedLink, DotLink, EMConv, Link
from dialoggraph.nn.fusion import Fusion, Glimpse, ImageEncoder, Readout
from dialoggraph.nn.kernels.chosen_dots import chosen_dots
from dialoggraph.nn.reasoners import (
    GraphReasoner,
    HistoryMean,
    Inferred,
    LastNodeReasoner,
    MemoryReasoner,
    RecurrentReasoner,
    query_nodes,
)
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.nn.text.text_encoder import TextEncoder
from dialoggraph.nn.word_overlap import EdgeCues, OverlapScore, word_sets


class EncodedCandidates(NamedTuple):
    """T texts as ``vectors`` ``[T, H]`` and ``tokens`` ``[T, L]``. ``row`` ``[B, K]`` points at them, or is -1."""

    vectors: Tensor
    tokens: Tensor
    row: Tensor


class Output(NamedTuple):
    """``scores``: ``[B, K]``, -inf for padding. ``alpha``: ``[EM steps, E]``."""

    scores: Tensor
    alpha: Tensor


class Network(nn.Module):
    """Modules that a setting leaves out are None. Without ``image_width`` the network is text-only."""

    def __init__(
        self,
        settings: ModelSettings,
        vocabulary: int,
        image_width: int | None,
        sentence_encoder: SentenceEncoder | None = None,
    ) -> None:
        super().__init__()
        self.settings = s = settings
        size, sees = s.hidden_size, image_width is not None
        self.text_encoder = TextEncoder(
            vocabulary, s.word_size, size, s.layers, s.dropout, s.word_dropout, s.bag_of_words, sentence_encoder
        )
        self.image_encoder = None if image_width is None else ImageEncoder(image_width, size)
        self.fusion = _fusion(s) if sees else None
        self.reasoner = _reasoner(s)
        self.cues = EdgeCues(s.word_size) if s.learns_links and s.link == "cued" else None
        self.readout = _readout(s, sees)
        self.overlap = OverlapScore(s.word_size, size) if s.word_overlap else None
        self.gist = HistoryMean(size) if s.history_mean and s.has_structure else None

    def forward(self, batch: RoundBatch) -> Output:
        graph = self.encode(batch)
        inferred = self.infer(graph)
        return Output(self.score(graph, inferred, graph.candidates), inferred.alpha)

    def encode(self, batch: RoundBatch) -> Data:
        """The batch's graphs with node states ``x`` ``[N, H]``, and all that the later stages need. No targets."""
        rounds, texts = batch.graphs, self.text_encoder(batch.texts)
        graph = Data(**{key: rounds[key] for key in ("edge_index", "observed", "node_type", "batch", "ptr")})
        text_row, image_row = batch.views[:, batch.node_view]
        queries = query_nodes(graph)
        graph.image_row, graph.most_nodes = image_row[queries], batch.most_nodes
        regions = None if self.image_encoder is None else self.image_encoder(batch.images)

        graph.x = texts.vectors.index_select(0, text_row)
        graph.attention = graph.x.new_zeros(len(queries), 0)
        if self.fusion is not None and self.settings.fusion == "query":
            fused, graph.attention = self.fusion(texts, regions, batch.views[:, batch.node_view[queries]])
            graph.x = graph.x.index_copy(0, queries, fused.to(graph.x.dtype))
        elif self.fusion is not None:
            fused, attention = self.fusion(texts, regions, batch.views)
            graph.x = fused.to(graph.x.dtype).index_select(0, batch.node_view)
            graph.attention = attention[batch.node_view[queries]]

        embeddings = self.text_encoder.embedding.weight
        if self.cues is not None or self.overlap is not None:
            graph.words = word_sets(batch.texts.tokens, len(embeddings))[text_row]
        if self.cues is not None:
            graph.edge_attr = self.cues(graph, embeddings)
        graph.regions, graph.text_row = regions, text_row
        graph.candidates = EncodedCandidates(texts.vectors, batch.texts.tokens, batch.candidate_row)
        return graph

    def infer(self, graph: Data) -> Inferred:
        (state, alpha, _), attention = self.reasoner(graph), graph.attention
        if self.gist is not None:
            state = state + self.gist(graph)
        if self.readout is not None:
            query = graph.x.index_select(0, query_nodes(graph))
            state, later = self.readout(query, state, getattr(graph, "regions", None), graph.image_row)
            attention = later if later.size(1) else attention
        return Inferred(state.to(graph.x.dtype), alpha, attention)

    def score(self, graph: Data, inferred: Inferred, candidates: EncodedCandidates) -> Tensor:
        """``[B, K]`` dot products, in full precision. Candidates with the same tokens tie exactly."""
        with torch.autocast(graph.x.device.type, enabled=False):
            rows = candidates.row.clamp_min(0)
            scores = chosen_dots(inferred.state, candidates.vectors, rows)
            if self.overlap is not None:
                embeddings = self.text_encoder.embedding.weight
                words = word_sets(candidates.tokens, len(embeddings))
                scores = scores + self.overlap(graph, inferred, embeddings, words).gather(1, rows)
        return scores.masked_fill(candidates.row < 0, -torch.inf)


def _fusion(s: ModelSettings) -> Fusion | None:
    if s.fusion == "none":
        return None
    return Fusion(s.hidden_size, "coattention" in s.fusion, s.fusion == "word-coattention", s.dropout)


def _link(s: ModelSettings) -> Link:
    if s.graph == "constant":
        return ConstantLink()
    return DotLink(s.hidden_size) if s.link == "dot" else CuedLink(s.hidden_size, EdgeCues.size)


def _reasoner(s: ModelSettings) -> nn.Module:
    match s.reasoner:
        case "em":
            return GraphReasoner(EMConv(s.hidden_size, em_steps=s.em_steps, inner_steps=s.inner_steps, link=_link(s)))
        case "joined":
            return LastNodeReasoner()
        case "recurrent" | "recurrent-attention":
            return RecurrentReasoner(s.hidden_size, attend=s.reasoner == "recurrent-attention")
        case "memory":
            return MemoryReasoner(s.hidden_size)
    raise ValueError(f"the {s.reasoner} reasoner reads turns, not graphs")


def _readout(s: ModelSettings, sees: bool) -> Readout | None:
    if s.readout == "state":
        return None
    glimpse = Glimpse(s.hidden_size, "attention" in s.readout) if sees else None
    return Readout(s.hidden_size, glimpse, s.readout == "deep-attention", s.dropout)
