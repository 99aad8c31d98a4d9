"""The order in which belief propagation visits nodes."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array, csgraph
from torch import Tensor


class Sampler(NamedTuple):
    level: Tensor
    """``[N]``. Neighbours never share a level, and a node of a tree has at most one neighbour below it."""
    is_forest: bool


def breadth_first_schedule(edge_index: Tensor, num_nodes: int) -> Sampler:
    """Levels that grow outward from one root per component. A level's nodes can be updated together."""
    edges = edge_index.cpu().numpy()
    adjacency = coo_array((np.ones(edges.shape[1]), edges.astype(np.int32)), shape=(num_nodes, num_nodes))
    num_components, component = csgraph.connected_components(adjacency, directed=False)
    roots = np.unique(component, return_index=True)[1]
    depth = csgraph.dijkstra(adjacency, directed=False, indices=roots, min_only=True)
    if edges.shape[1] == num_nodes - num_components:
        return Sampler(torch.as_tensor(depth.astype(np.int64), device=edge_index.device), is_forest=True)

    # Cycles join nodes of equal depth, so each node is lifted above all the neighbours visited before it.
    rank = depth.argsort(kind="stable").argsort()
    ranked_edges = np.sort(rank[edges], axis=0)
    level = [0] * num_nodes
    for earlier, later in ranked_edges.T[ranked_edges[0].argsort()].tolist():
        level[later] = max(level[later], level[earlier] + 1)
    return Sampler(torch.as_tensor(np.array(level)[rank], device=edge_index.device), is_forest=False)
