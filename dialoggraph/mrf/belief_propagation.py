"""MAP inference by max-product belief propagation, computed on energies as min-sum."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dialoggraph.errors import InputError
from dialoggraph.mrf.field import HIDDEN, MRF
from dialoggraph.mrf.schedule import breadth_first_schedule


@dataclass(frozen=True)
class MAPResult:
    """What `max_product` found.

    Attributes:
        states: The evidence with its hidden nodes filled in, ``[N]`` or ``[S, N]``.
        beliefs: Max-marginals that sum to 1 (Eq. 6), ``[N, K]`` or ``[S, N, K]``. An observed node's are one-hot.
        converged: Whether the messages of every graph and sample settled.
    """

    states: Tensor
    beliefs: Tensor
    converged: bool


@torch.no_grad()
def max_product(
    mrf: MRF,
    evidence: Tensor | None = None,
    *,
    max_sweeps: int = 50,
    damping: float = 0.5,
    tolerance: float = 1e-4,
) -> MAPResult:
    r"""Find the most probable states of the hidden nodes. The result is exact wherever they form a tree.

    .. math::
        m_{ji}(v_i) = \min_{v_j} w_{ij} \phi_{ij}(v_i, v_j) + u_j(v_j) + \sum_{k \ne i} m_{kj}(v_j)

    Here :math:`u` is :meth:`MRF.local_energy`, and :math:`k` runs over the hidden neighbours of :math:`j`.

    Args:
        mrf: The field.
        evidence: The known states, ``[N]`` or ``[S, N]``, with ``HIDDEN`` elsewhere. By default all are hidden.
        max_sweeps: The most passes toward the roots and back. A forest needs one.
        damping: The share of the old message kept, from the second sweep on.
        tolerance: The largest change of a message, in energy, that counts as settled.

    >>> chain = MRF(torch.zeros(3, 2), torch.tensor([[0, 1], [1, 2]]), torch.eye(2))
    >>> max_product(chain, torch.tensor([1, HIDDEN, HIDDEN])).states
    tensor([1, 0, 1])
    """
    if not (max_sweeps >= 1 and 0 <= damping < 1 and tolerance >= 0):
        raise InputError(
            "max_product needs max_sweeps >= 1, 0 <= damping < 1 and tolerance >= 0, "
            f"not {max_sweeps}, {damping} and {tolerance}"
        )
    if evidence is None:
        evidence = torch.full((mrf.num_nodes,), HIDDEN, device=mrf.device)
    mrf.check_states("evidence", evidence, allow_hidden=True)

    hidden = evidence == HIDDEN
    states = evidence.clone()
    beliefs = (evidence[..., None] == torch.arange(mrf.num_states, device=mrf.device)).to(mrf.unary.dtype)
    if not hidden.any():
        return MAPResult(states, beliefs, converged=True)

    messages = _Messages(*_hidden_graph(mrf, torch.atleast_2d(evidence)))
    converged = messages.settle(max_sweeps, damping, tolerance)
    states[hidden] = messages.decode()
    beliefs[hidden] = messages.node_energy().neg().softmax(dim=-1)
    return MAPResult(states, beliefs, converged)


def _hidden_graph(mrf: MRF, evidence: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """One graph of all samples' hidden nodes: weighted unary energies, edges, weighted pairwise energies."""
    hidden = evidence == HIDDEN
    new_id = hidden.flatten().cumsum(0).view(hidden.shape) - 1
    sample, edge = hidden[:, mrf.edge_index].all(dim=1).nonzero(as_tuple=True)
    pairwise = mrf.edge_weight[edge, None, None] * mrf.pairwise[edge]
    return mrf.local_energy(evidence)[hidden], new_id[sample, mrf.edge_index[:, edge]], pairwise


class _Messages:
    """A ``[K]`` message in each direction of each edge, sent level by level."""

    def __init__(self, unary: Tensor, edge_index: Tensor, pairwise: Tensor) -> None:
        self.unary = unary
        self.sender, self.receiver = torch.cat([edge_index, edge_index.flip(0)], dim=1)
        self.table = torch.cat([pairwise, pairwise.mT])
        self.reverse = torch.arange(len(self.sender), device=unary.device).roll(edge_index.size(1))
        self.message = unary.new_zeros(len(self.sender), unary.size(1))

        level, self.is_forest = breadth_first_schedule(edge_index, len(unary))
        self.inward = self._by_sender_level(level, level[self.sender] > level[self.receiver])[::-1]
        self.outward = self._by_sender_level(level, level[self.sender] < level[self.receiver])

    def node_energy(self) -> Tensor:
        return self.unary.index_add(0, self.receiver, self.message)

    def settle(self, max_sweeps: int, damping: float, tolerance: float) -> bool:
        for sweep in range(max_sweeps):
            before = self.message.clone()
            # An undamped first sweep solves every tree, even in a batch whose other graphs never settle.
            self._sweep(damping if sweep else 0.0)
            if self.is_forest or (self.message - before).abs().max() <= tolerance:
                return True
        return False

    def decode(self) -> Tensor:
        """Fix nodes from the roots outward, each given those before it.

        Taking each node's best belief alone could mix parts of different optima when they tie.
        """
        energy = self.node_energy()
        for edges in self.outward:
            given_sender = self.table[edges, energy[self.sender[edges]].argmin(dim=-1)]
            energy.index_add_(0, self.receiver[edges], given_sender - self.message[edges])
        return energy.argmin(dim=-1)

    def _sweep(self, damping: float) -> None:
        energy = self.node_energy()
        for edges in self.inward + self.outward:
            without_receiver = energy[self.sender[edges]] - self.message[self.reverse[edges]]
            update = (self.table[edges] + without_receiver[:, :, None]).amin(dim=1)
            change = (1 - damping) * (update - update.amin(dim=1, keepdim=True) - self.message[edges])
            self.message.index_add_(0, edges, change)
            energy.index_add_(0, self.receiver[edges], change)

    def _by_sender_level(self, level: Tensor, chosen: Tensor) -> list[Tensor]:
        edges = chosen.nonzero().flatten()
        sender_level, order = level[self.sender[edges]].sort(stable=True)
        return list(edges[order].split(sender_level.bincount(minlength=1).tolist()))
