"""Ways to get from a round's graph to one state for its query: the EM graph, and the baselines' histories."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from dialoggraph.nn.attention import GuidedAttention, masked_softmax
from dialoggraph.nn.em_conv import EMConv


class Inferred(NamedTuple):
    """``state``: ``[B, H]``, one for each round. ``alpha``: ``[EM steps, E]``, with no steps for a baseline.

    ``attention``: ``[B, R]``, the last attention that each query paid to its image's regions, if any.
    """

    state: Tensor
    alpha: Tensor
    attention: Tensor | None = None


def query_nodes(graph: Data) -> Tensor:
    """``[B]``: each graph's last node."""
    return graph.ptr[1:] - 1


def _without_edges(state: Tensor, graph: Data) -> Inferred:
    return Inferred(state, graph.x.new_zeros(0, graph.num_edges))


def _padded(graph: Data) -> tuple[Tensor, Tensor, Tensor]:
    """The nodes as ``[B, n, H]`` padded with the query, which are observed ``[B, n]``, and its place ``[B]``."""
    place, column = graph.ptr.diff() - 1, torch.arange(graph.most_nodes, device=graph.ptr.device)
    rows = graph.ptr[:-1, None] + column.minimum(place.unsqueeze(1))
    return graph.x.index_select(0, rows.flatten()).unflatten(0, rows.shape), column < place.unsqueeze(1), place


class GraphReasoner(nn.Module):
    """The query's state after `EMConv`."""

    def __init__(self, conv: EMConv) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, graph: Data) -> Inferred:
        queries = query_nodes(graph)
        x, alpha = self.conv.infer(graph.x, graph.edge_index, graph.observed, graph.edge_attr, queries)
        return Inferred(x.index_select(0, queries), alpha)


class HistoryMean(nn.Module):
    """``[B, H]``: half a projection of the mean observed node.

    Much of what history gives is diffuse, such as the answerer's style. Passing that by the graph leaves
    the edges free to pick single nodes.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = nn.Linear(channels, channels, bias=False)

    def forward(self, graph: Data) -> Tensor:
        observed = graph.ptr.diff() - 1
        total = scatter(graph.x * graph.observed.unsqueeze(1), graph.batch, dim_size=len(observed))
        return self.project(total / observed.unsqueeze(1)) * 0.5


class LastNodeReasoner(nn.Module):
    """LF: the node before the query, whose text is the whole history."""

    def forward(self, graph: Data) -> Inferred:
        return _without_edges(graph.x.index_select(0, query_nodes(graph) - 1), graph)


class RecurrentReasoner(nn.Module):
    """HRE: an LSTM over the nodes in order. HREA (``attend``): the query first attends over the earlier nodes."""

    def __init__(self, channels: int, attend: bool) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, channels, batch_first=True)
        self.attention = GuidedAttention(channels) if attend else None

    def forward(self, graph: Data) -> Inferred:
        nodes, earlier, place = _padded(graph)
        rounds = torch.arange(len(nodes), device=nodes.device)
        if self.attention is not None:
            recalled = self.attention(nodes, earlier, graph.x.index_select(0, query_nodes(graph)), rounds).vectors
            is_query = torch.arange(nodes.size(1), device=nodes.device) == place.unsqueeze(1)
            nodes = nodes + is_query.unsqueeze(2) * recalled.unsqueeze(1)
        # Autocast would give this LSTM fp16 on a GPU, and raise on a CPU without bf16.
        with torch.autocast(nodes.device.type, enabled=False):
            states = self.lstm(nodes)[0]
        return _without_edges(states.flatten(0, 1).index_select(0, rounds * states.size(1) + place), graph)


class MemoryReasoner(nn.Module):
    r"""MN: one hop over the earlier nodes, :math:`q + \tanh(W \sum_j \mathrm{softmax}_j(q \cdot h_j) \, h_j)`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = nn.Linear(channels, channels)

    def forward(self, graph: Data) -> Inferred:
        nodes, earlier, _ = _padded(graph)
        query = graph.x.index_select(0, query_nodes(graph))
        weights = masked_softmax((nodes * query.unsqueeze(1)).sum(dim=2), earlier)
        return _without_edges(query + self.project((weights.unsqueeze(2) * nodes).sum(dim=1)).tanh(), graph)
