"""EM that infers the hidden states and the edge weights together."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dialoggraph.errors import InputError
from dialoggraph.mrf.belief_propagation import max_product
from dialoggraph.mrf.field import MRF
from dialoggraph.mrf.fitting import Prior, maximize
from dialoggraph.mrf.likelihood import Method, likelihood_function


@dataclass(frozen=True)
class EMResult:
    """What `expectation_maximization` found.

    Attributes:
        mrf: The field with the fitted weights.
        states: The evidence with its hidden nodes filled in under those weights, ``[N]`` or ``[S, N]``.
        edge_weights: The weights after each M-step, ``[steps, E]``.
        objectives: Log-likelihood plus log prior, per sample, after each M-step. With the exact method it never falls.
        converged: Whether the last E-step left every state as it was.
    """

    mrf: MRF
    states: Tensor
    edge_weights: Tensor
    objectives: list[float]
    converged: bool


@torch.no_grad()
def expectation_maximization(
    mrf: MRF,
    evidence: Tensor,
    *,
    max_steps: int = 20,
    method: Method = "auto",
    prior: Prior | None = None,
    fit_nodes: bool = False,
) -> EMResult:
    r"""Alternate :func:`max_product` and :func:`fit_weights`, starting from the MRF's weights (Eq. 5, 8).

    .. math:: z^* = \arg\max_z p(z \mid x, W), \qquad W = \arg\max_W \log p(W) + \log p(x, z^* \mid W)

    Args:
        mrf: The field, with the weights to start from.
        evidence: The known states, ``[N]`` or ``[S, N]``, with ``HIDDEN`` elsewhere. Each sample may hide other nodes.
        max_steps: The most iterations.
        method: The likelihood, as for :func:`log_likelihood`.
        prior: The prior on each weight. By default it is flat.
        fit_nodes: Whether to fit the node weights as well as the edge weights.
    """
    if max_steps < 1:
        raise InputError(f"max_steps must be at least 1, not {max_steps}")
    mrf.check_states("evidence", evidence, allow_hidden=True)
    likelihood = likelihood_function(mrf, method)
    rows = torch.atleast_2d(evidence)
    states = max_product(mrf, rows).states
    edge_weights = []
    objectives = []
    for _ in range(max_steps):
        mrf, objective = maximize(mrf, states, likelihood, prior, fit_nodes)
        edge_weights.append(mrf.edge_weight)
        objectives.append(objective)

        # On cycles max-product can return worse states than the last ones, which would undo the ascent.
        proposal = max_product(mrf, rows).states
        improved = mrf.energy(proposal) < mrf.energy(states)
        states = torch.where(improved[:, None], proposal, states)
        if not improved.any():
            break
    return EMResult(mrf, states.view(evidence.shape), torch.stack(edge_weights), objectives, not improved.any())
