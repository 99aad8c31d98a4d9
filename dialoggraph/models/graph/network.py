"""The one network behind every preset: encode, infer, score."""

import torch
from torch import Tensor, nn

from dialoggraph.data.collate import RoundBatch
from dialoggraph.errors import InputError
from dialoggraph.models import registry
from dialoggraph.models.outputs import Output
from dialoggraph.models.registry import register
from dialoggraph.models.settings import ModelSettings
from dialoggraph.nn import ConstantLink, CuedLink, DotLink, EncodedGraph, Inferred, Link, query_nodes, reasoners
from dialoggraph.nn.fusion import Fusion, Glimpse, ImageEncoder, Readout
from dialoggraph.nn.kernels.chosen_rows import chosen_dots
from dialoggraph.nn.reasoners import EncodedCandidates, HistoryMean
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.nn.text.text_encoder import EncodedTexts, TextEncoder
from dialoggraph.nn.word_overlap import EdgeCues, OverlapScore, word_sets

register("dot")(DotLink)
register("em")(reasoners.GraphReasoner)
register("joined")(reasoners.LastNodeReasoner)
register("recurrent")(reasoners.RecurrentReasoner)
register("recurrent-attention")(reasoners.AttentiveRecurrentReasoner)
register("memory")(reasoners.MemoryReasoner)


@register("cued")
class RoundLink(CuedLink):
    """A `CuedLink` for the cues of a round's edges."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, EdgeCues.size)


class Network(nn.Module):
    """The three stages over a batch of round graphs. Modules that a setting leaves out are None."""

    def add_modules(
        self, s: ModelSettings, vocabulary: int, image_width: int | None, sentence_encoder: SentenceEncoder | None
    ) -> None:
        """Build the modules that the settings ``s`` name. Without ``image_width`` the network is text-only."""
        size = s.hidden_size
        sees = image_width is not None
        self._fuses_query_only = s.fusion == "query"
        self.text_encoder = TextEncoder(
            vocabulary, s.word_size, size, s.layers, s.dropout, s.word_dropout, s.bag_of_words, sentence_encoder
        )
        self.image_encoder = None if image_width is None else ImageEncoder(image_width, size)
        self.fusion = _fusion(s) if sees else None
        link = _link(s) if s.reasoner_class.takes_link else None
        self.reasoner = s.reasoner_class(size, *(() if link is None else (link, s.em_steps, s.inner_steps)))
        self.cues = EdgeCues(s.word_size) if link is not None and link.cue_size and s.em_steps else None
        self.readout = _readout(s, sees)
        self.overlap = OverlapScore(s.word_size, size) if s.word_overlap else None
        self.gist = HistoryMean(size) if s.history_mean and s.has_structure else None

    def forward(self, batch: RoundBatch) -> Output:
        """`encode`, `infer` and `score` in turn."""
        graph = self.encode(batch)
        inferred = self.infer(graph)
        return Output(self.score(graph, inferred, graph.candidates), inferred.alpha)

    def encode(self, batch: RoundBatch, vectors: Tensor | None = None) -> EncodedGraph:
        """The batch's graphs with node states ``x`` ``[N, H]``, and all that the later stages need. No targets.

        Args:
            batch: The rounds, from the model's collator.
            vectors: ``[T, H]``, the vectors of ``batch.texts`` if they are known already.
        """
        texts = self.text_encoder(batch.texts) if vectors is None else EncodedTexts(vectors, vectors[:0], batch.texts)
        graph = EncodedGraph(
            **{key: batch.graphs[key] for key in ("edge_index", "observed", "node_type", "batch", "ptr")}
        )
        text_row, image_row = batch.views[:, batch.node_view]
        queries = query_nodes(graph)
        graph.image_row = image_row[queries]
        graph.most_nodes = batch.most_nodes
        regions = None if self.image_encoder is None else self.image_encoder(batch.images)

        graph.x = texts.vectors.index_select(0, text_row)
        graph.attention = graph.x.new_zeros(len(queries), 0)
        if self.fusion is not None and self._fuses_query_only:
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
        graph.regions = regions
        graph.text_row = text_row
        graph.candidates = EncodedCandidates(texts.vectors, batch.texts.tokens, batch.candidate_row)
        return graph

    def infer(self, graph: EncodedGraph) -> Inferred:
        """Each round's state ``[B, H]`` after the reasoner and the readout, with the edges' weights."""
        result = self.reasoner(graph)
        state, alpha = result[:2] if isinstance(result, tuple) else (result, graph.x.new_zeros(0, graph.num_edges))
        attention = graph.attention
        if self.gist is not None:
            state = state + self.gist(graph)
        if self.readout is not None:
            query = graph.x.index_select(0, query_nodes(graph))
            state, later = self.readout(query, state, getattr(graph, "regions", None), graph.image_row)
            attention = later if later.size(1) else attention
        return Inferred(state.to(graph.x.dtype), alpha, attention)

    def score(self, graph: EncodedGraph, inferred: Inferred, candidates: EncodedCandidates) -> Tensor:
        """``[B, K]`` dot products, in full precision. Candidates with the same tokens tie exactly."""
        with torch.autocast(graph.x.device.type, enabled=False):
            rows = candidates.row.clamp_min(0)
            scores = chosen_dots(inferred.state, candidates.vectors, rows)
            if self.overlap is not None:
                embeddings = self.text_encoder.embedding.weight
                words = word_sets(candidates.tokens, len(embeddings))
                scores = scores + self.overlap(graph, inferred, embeddings, words).gather(0, rows.T).T
        return scores.masked_fill(candidates.row < 0, -torch.inf)


def _fusion(s: ModelSettings) -> Fusion | None:
    if s.fusion == "none":
        return None
    return Fusion(s.hidden_size, "coattention" in s.fusion, s.fusion == "word-coattention", s.dropout)


def _link(s: ModelSettings) -> Link:
    link_class = registry.find("link", s.link)
    link = ConstantLink() if s.graph == "constant" else link_class(s.hidden_size)
    if link.cue_size not in (0, EdgeCues.size):
        raise InputError(f"the link {s.link} wants {link.cue_size} cues, and a round's edges have {EdgeCues.size}")
    return link


def _readout(s: ModelSettings, sees: bool) -> Readout | None:
    if s.readout == "state":
        return None
    glimpse = Glimpse(s.hidden_size, "attention" in s.readout) if sees else None
    return Readout(s.hidden_size, glimpse, s.readout == "deep-attention", s.dropout)
