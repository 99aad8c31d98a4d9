"""The order in which belief propagation visits nodes."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array, csgraph
from torch import Tensor


class Schedule(NamedTuple):
    """The levels in which nodes send their messages.

    Attributes:
        level: Each node's level, ``[N]``. Neighbours never share one, and in a tree a node has at most one below it.
        is_forest: Whether the graph has no cycle.
    """

    level: Tensor
    is_forest: bool


def breadth_first_schedule(edge_index: Tensor, num_nodes: int) -> Schedule:
    """Return levels that grow outward from one root per component of the graph ``edge_index`` ``[2, E]``."""
    edges = edge_index.cpu().numpy()
    adjacency = coo_array((np.ones(edges.shape[1]), edges.astype(np.int32)), shape=(num_nodes, num_nodes))
    num_components, component = csgraph.connected_components(adjacency, directed=False)
    roots = np.unique(component, return_index=True)[1]
    depth = csgraph.dijkstra(adjacency, directed=False, indices=roots, min_only=True)
    if edges.shape[1] == num_nodes - num_components:
        return Schedule(torch.as_tensor(depth.astype(np.int64), device=edge_index.device), is_forest=True)

    # Cycles join nodes of equal depth, so each node is lifted above all the neighbours visited before it.
    rank = depth.argsort(kind="stable").argsort()
    ranked_edges = np.sort(rank[edges], axis=0)
    level = [0] * num_nodes
    for earlier, later in ranked_edges.T[ranked_edges[0].argsort()].tolist():
        level[later] = max(level[later], level[earlier] + 1)
    return Schedule(torch.as_tensor(np.array(level)[rank], device=edge_index.device), is_forest=False)
