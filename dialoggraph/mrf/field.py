"""The weighted pairwise Markov random field and its energies."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from dialoggraph.errors import InputError
from dialoggraph.mrf.checks import Shape, check_range, check_simple_graph, check_tensor

HIDDEN = -1
"""The state of a node that is not observed."""


class MRF:
    r"""A distribution over N nodes with K states each, joined by E undirected edges (the paper's Eq. 2).

    .. math::
        p(v \mid W) = \exp(-\sum_i w_i \phi_i(v_i) - \sum_{(i,j)} w_{ij} \phi_{ij}(v_i, v_j)) / Z

    Args:
        unary: The nodes' energies, ``[N, K]``, in float32 or float64. The other tensors share its device and precision.
        edge_index: The edges, ``[2, E]``, each in one direction only.
        pairwise: The edges' energies, ``[E, K, K]``, or ``[K, K]`` for all. Rows are the states of ``edge_index[0]``.
        edge_weight: The edges' weights from 0 to 1, ``[E]``. By default they are 1.
        node_weight: The nodes' weights from 0 to 1, ``[N]``. By default they are 1.

    >>> pair = MRF(torch.zeros(2, 2), torch.tensor([[0], [1]]), 1 - torch.eye(2), torch.tensor([0.5]))
    >>> pair.energy(torch.tensor([[0, 0], [0, 1]]))
    tensor([0.0000, 0.5000])
    """

    def __init__(
        self,
        unary: Tensor,
        edge_index: Tensor,
        pairwise: Tensor,
        edge_weight: Tensor | None = None,
        node_weight: Tensor | None = None,
    ) -> None:
        check_tensor("unary", unary, [("nodes", "states")], [torch.float32, torch.float64])
        self.unary = unary
        self.device = unary.device
        self.num_nodes, self.num_states = unary.shape
        if self.num_nodes < 1 or self.num_states < 2:
            raise InputError(f"unary needs at least 1 node and 2 states, but has shape {list(unary.shape)}")

        check_tensor("edge_index", edge_index, [(2, "edges")], [torch.long], self.device)
        check_simple_graph(edge_index, self.num_nodes)
        self.edge_index = edge_index
        self.num_edges = edge_index.size(1)

        table = (self.num_states, self.num_states)
        check_tensor("pairwise", pairwise, [(self.num_edges, *table), table], [unary.dtype], self.device)
        self.pairwise = pairwise.expand(self.num_edges, *table)

        self.edge_weight = self._checked_weight("edge_weight", edge_weight, self.num_edges)
        self.node_weight = self._checked_weight("node_weight", node_weight, self.num_nodes)

    def __repr__(self) -> str:
        return f"MRF(nodes={self.num_nodes}, edges={self.num_edges}, states={self.num_states})"

    @classmethod
    def batch(cls, mrfs: Sequence[MRF]) -> MRF:
        """Return the disjoint union of ``mrfs``, with nodes numbered as in a PyG ``Batch``."""
        if len({(mrf.num_states, mrf.unary.dtype, mrf.device) for mrf in mrfs}) != 1:
            raise InputError("a batch needs one or more MRFs with the same number of states, dtype and device")
        offsets = accumulate((mrf.num_nodes for mrf in mrfs[:-1]), initial=0)
        return cls(
            torch.cat([mrf.unary for mrf in mrfs]),
            torch.cat([mrf.edge_index + offset for mrf, offset in zip(mrfs, offsets, strict=True)], dim=1),
            torch.cat([mrf.pairwise for mrf in mrfs]),
            torch.cat([mrf.edge_weight for mrf in mrfs]),
            torch.cat([mrf.node_weight for mrf in mrfs]),
        )

    def to(self, device: torch.device | str) -> MRF:
        """Return the same field on ``device``."""
        tensors = self.unary, self.edge_index, self.pairwise, self.edge_weight, self.node_weight
        return MRF(*(tensor.to(device) for tensor in tensors))

    @property
    def weights(self) -> Tensor:
        """The node weights and then the edge weights, ``[N + E]``."""
        return torch.cat([self.node_weight, self.edge_weight])

    def with_weights(self, weights: Tensor) -> MRF:
        """Return a field of the same potentials under other ``weights`` ``[N + E]``."""
        node_weight, edge_weight = weights[: self.num_nodes], weights[self.num_nodes :]
        return MRF(self.unary, self.edge_index, self.pairwise, edge_weight, node_weight)

    def potentials(self, states: Tensor) -> Tensor:
        r"""Return the unweighted terms :math:`\Phi(v)`, ``[..., N + E]``, of ``states`` ``[N]`` or ``[S, N]``."""
        self.check_states("states", states)
        source, target = self.edge_index
        nodes = torch.arange(self.num_nodes, device=self.device)
        edges = torch.arange(self.num_edges, device=self.device)
        on_edges = self.pairwise[edges, states[..., source], states[..., target]]
        return torch.cat([self.unary[nodes, states], on_edges], dim=-1)

    def energy(self, states: Tensor) -> Tensor:
        r"""Return :math:`-\log p(v \mid W) - \log Z`: a scalar for ``states`` ``[N]``, or ``[S]`` for ``[S, N]``."""
        return self.potentials(states) @ self.weights

    def local_energy(self, evidence: Tensor) -> Tensor:
        r"""Return each state's energy ``[S, N, K]``, given a node's observed neighbours in ``evidence`` ``[S, N]``.

        .. math:: u_i(k) = w_i \phi_i(k) + \sum_{j\ \text{observed}} w_{ij} \phi_{ij}(k, v_j)
        """
        self.check_states("evidence", evidence, allow_hidden=True)
        edges = torch.arange(self.num_edges, device=self.device)
        source, target = self.edge_index
        energy = (self.node_weight[:, None] * self.unary).expand(*evidence.shape, -1)
        for sender, receiver, table in (source, target, self.pairwise), (target, source, self.pairwise.mT):
            sent = evidence[..., sender]
            weight = self.edge_weight * (sent != HIDDEN)
            energy = energy.index_add(-2, receiver, weight[..., None] * table[edges, sent])
        return energy

    def check_states(self, name: str, states: Tensor, allow_hidden: bool = False) -> None:
        """Refuse the argument ``name`` unless its ``states`` ``[N]`` or ``[S, N]`` belong to this field."""
        shapes: list[Shape] = [(self.num_nodes,), ("samples", self.num_nodes)]
        check_tensor(name, states, shapes, [torch.long], self.device)
        if states.numel() == 0:
            raise InputError(f"{name} must hold at least one sample")
        check_range(name, states, HIDDEN if allow_hidden else 0, self.num_states - 1)

    def _checked_weight(self, name: str, weight: Tensor | None, count: int) -> Tensor:
        if weight is None:
            return self.unary.new_ones(count)
        check_tensor(name, weight, [(count,)], [self.unary.dtype], self.device)
        check_range(name, weight, 0, 1)
        return weight
