"""Ways to get from a round's graph to one state for its query: the EM graph, and the baselines' histories."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from dialoggraph.data.rounds import History
from dialoggraph.nn.attention import GuidedAttention, masked_softmax
from dialoggraph.nn.em_conv import EMConv
from dialoggraph.nn.kernels.layers import Linear
from dialoggraph.nn.links import Link


class EncodedCandidates(NamedTuple):
    """T texts as ``vectors`` ``[T, H]`` and ``tokens`` ``[T, L]``. ``row`` ``[B, K]`` points at them, or is -1."""

    vectors: Tensor
    tokens: Tensor
    row: Tensor


class EncodedGraph(Data):
    """B rounds with N nodes and E edges as one PyG graph, which is what ``model.encode`` returns. It has no targets.

    Attributes:
        x: ``[N, H]``, each node's first state. A round's nodes are its caption, its QA pairs and last its query.
        edge_index: ``[2, E]``, the source and the target of each edge.
        edge_attr: ``[E, 38]``, the edges' cues, if the link reads them.
        observed: ``[N]``, False for the queries alone.
        node_type: ``[N]``, 0 for a caption, 1 for a QA pair and 2 for a query.
        batch, ptr: ``[N]`` and ``[B + 1]``, as in any PyG batch.
        most_nodes: The size of the largest round.
        text_row: ``[N]``, each node's row in the batch's table of texts.
        words: ``[N, L]``, each node's distinct known words, if the model compares words.
        regions: The images' projected regions and their mask, if the model sees.
        image_row: ``[B]``, each round's row in ``regions``.
        attention: ``[B, R]``, each query's attention over the regions in fusion, or ``[B, 0]``.
        candidates: The candidates' encodings.
    """

    observed: Tensor
    node_type: Tensor
    ptr: Tensor
    most_nodes: int
    text_row: Tensor
    words: Tensor
    regions: tuple[Tensor, Tensor] | None
    image_row: Tensor
    attention: Tensor
    candidates: EncodedCandidates


class Inferred(NamedTuple):
    """What a reasoner makes of B rounds with E edges.

    Attributes:
        state: ``[B, H]``, one state for each round.
        alpha: ``[steps, E]``, the edges' weights at each step. A reasoner without edges has no steps.
        attention: ``[B, R]``, the last attention that each query paid to its image's regions, if any.
    """

    state: Tensor
    alpha: Tensor
    attention: Tensor | None = None


class Reasoner(nn.Module):
    """The base of all reasoners, which get from a round's graph to one state for its query.

    A registered reasoner is built as ``cls(channels)``. Override `forward`.

    Attributes:
        infers_edges: Set it if `forward` returns edge weights, which can then be drawn and trained.
        takes_link: Set it to be built as ``cls(channels, link, em_steps, inner_steps)``.
        reads_query: Unset it if the state does not depend on the query, so that a readout has to join them.
        history: With "joined", a history node's text is all that was said up to it.
    """

    infers_edges: ClassVar[bool] = False
    takes_link: ClassVar[bool] = False
    reads_query: ClassVar[bool] = True
    history: ClassVar[History] = "pairs"

    def __init__(self, channels: int | None = None) -> None:
        super().__init__()

    def forward(self, graph: EncodedGraph) -> Inferred | Tensor:
        """Each round's state ``[B, H]``, either alone or with the edges' weights as `Inferred`."""
        raise NotImplementedError


def query_nodes(graph: EncodedGraph) -> Tensor:
    """The number ``[B]`` of each round's query, which is its last node, in a batch of round graphs."""
    return graph.ptr[1:] - 1


def _padded(graph: EncodedGraph) -> tuple[Tensor, Tensor, Tensor]:
    """The nodes as ``[B, n, H]`` padded with the query, which are observed ``[B, n]``, and its place ``[B]``."""
    place, column = graph.ptr.diff() - 1, torch.arange(graph.most_nodes, device=graph.ptr.device)
    rows = graph.ptr[:-1, None] + column.minimum(place.unsqueeze(1))
    return graph.x.index_select(0, rows.flatten()).unflatten(0, rows.shape), column < place.unsqueeze(1), place


class GraphReasoner(Reasoner):
    """The query's state after `EMConv`."""

    infers_edges = takes_link = True

    def __init__(self, channels: int, link: Link, em_steps: int, inner_steps: int) -> None:
        super().__init__()
        self.conv = EMConv(channels, em_steps=em_steps, inner_steps=inner_steps, link=link)

    def forward(self, graph: EncodedGraph) -> Inferred:
        queries = query_nodes(graph)
        source, target = graph.edge_index
        # Asking this would make the host wait for a GPU.
        if graph.x.is_cpu and (graph.observed[source] & (target == queries[graph.batch[target]])).all():
            # As a bipartite graph, no step has to copy the history.
            nodes = graph.x, graph.x.index_select(0, queries)
            edge_index = torch.stack([source, graph.batch[target]])
            rounds = torch.arange(len(queries))
            return Inferred(*self.conv.infer(nodes, edge_index, graph.observed[queries], graph.edge_attr, rounds))
        x, alpha = self.conv.infer(graph.x, graph.edge_index, graph.observed, graph.edge_attr, queries)
        return Inferred(x.index_select(0, queries), alpha)


class HistoryMean(nn.Module):
    """``[B, H]``: half a projection of the mean observed node.

    Much of what history gives is diffuse, such as the answerer's style. Passing that by the graph leaves
    the edges free to pick single nodes.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = Linear(channels, channels, bias=False)

    def forward(self, graph: EncodedGraph) -> Tensor:
        observed = graph.ptr.diff() - 1
        total = scatter(graph.x * graph.observed.unsqueeze(1), graph.batch, dim_size=len(observed))
        return self.project(total / observed.unsqueeze(1)) * 0.5


class LastNodeReasoner(Reasoner):
    """LF: the node before the query, whose text is the whole history."""

    reads_query = False
    history = "joined"

    def forward(self, graph: EncodedGraph) -> Tensor:
        return graph.x.index_select(0, query_nodes(graph) - 1)


class RecurrentReasoner(Reasoner):
    """HRE: an LSTM over the nodes in order."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, channels, batch_first=True)
        self.attention: GuidedAttention | None = None

    def forward(self, graph: EncodedGraph) -> Tensor:
        nodes, earlier, place = _padded(graph)
        rounds = torch.arange(len(nodes), device=nodes.device)
        if self.attention is not None:
            recalled = self.attention(nodes, earlier, graph.x.index_select(0, query_nodes(graph)), rounds).vectors
            is_query = torch.arange(nodes.size(1), device=nodes.device) == place.unsqueeze(1)
            nodes = nodes + is_query.unsqueeze(2) * recalled.unsqueeze(1)
        # Autocast would give this LSTM fp16 on a GPU, and raise on a CPU without bf16.
        with torch.autocast(nodes.device.type, enabled=False):
            states = self.lstm(nodes)[0]
        return states.flatten(0, 1).index_select(0, rounds * states.size(1) + place)


class AttentiveRecurrentReasoner(RecurrentReasoner):
    """HREA: as HRE, but the query first attends over the earlier nodes."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.attention = GuidedAttention(channels)


class MemoryReasoner(Reasoner):
    r"""MN: one hop over the earlier nodes, :math:`q + \tanh(W \sum_j \mathrm{softmax}_j(q \cdot h_j) \, h_j)`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = Linear(channels, channels)

    def forward(self, graph: EncodedGraph) -> Tensor:
        nodes, earlier, _ = _padded(graph)
        query = graph.x.index_select(0, query_nodes(graph))
        weights = masked_softmax((nodes * query.unsqueeze(1)).sum(dim=2), earlier)
        return query + self.project((weights.unsqueeze(2) * nodes).sum(dim=1)).tanh()
