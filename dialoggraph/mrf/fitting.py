"""The M-step: the weights in [0, 1] that best explain complete samples."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from torch import Tensor

from dialoggraph.errors import InputError
from dialoggraph.mrf.field import MRF
from dialoggraph.mrf.likelihood import LogLikelihood, Method, likelihood_function


@dataclass(frozen=True)
class Prior:
    """A normal distribution, cut to [0, 1], on each fitted weight.

    Args:
        mean: Its mean before the cut, from 0 to 1.
        std: Its standard deviation before the cut.
    """

    mean: float = 0.5
    std: float = 0.25

    def __post_init__(self) -> None:
        if not (0 <= self.mean <= 1 and 0 < self.std < math.inf):
            raise InputError(f"a prior needs a mean in [0, 1] and a positive, finite std, not {self}")

    def log_density(self, weights: Tensor) -> Tensor:
        """Return the log-density of all ``weights`` together, up to a constant."""
        return -0.5 * ((weights - self.mean) / self.std).square().sum()


def fit_weights(
    mrf: MRF,
    samples: Tensor,
    *,
    method: Method = "auto",
    prior: Prior | None = None,
    fit_nodes: bool = False,
) -> MRF:
    r"""Return a copy of the field with the weights :math:`\arg\max_W \log p(W) + \sum_s \log p(v^s \mid W)`.

    Args:
        mrf: The field, with the weights to start from.
        samples: The states, ``[N]`` or ``[S, N]``, of which none is hidden.
        method: The likelihood, as for :func:`log_likelihood`.
        prior: The prior on each weight. By default it is flat, under which few samples drive the weights to 0 or 1.
        fit_nodes: Whether to fit the node weights as well as the edge weights.
    """
    mrf.check_states("samples", samples)
    return maximize(mrf, torch.atleast_2d(samples), likelihood_function(mrf, method), prior, fit_nodes)[0]


def maximize(
    mrf: MRF, samples: Tensor, likelihood: LogLikelihood, prior: Prior | None, fit_nodes: bool
) -> tuple[MRF, float]:
    """Do the work of `fit_weights` by L-BFGS-B, and return the fitted field and its objective per sample."""
    num_fixed = 0 if fit_nodes else mrf.num_nodes
    start = mrf.weights.detach()

    def with_fixed(free: Tensor) -> Tensor:
        return torch.cat([start[:num_fixed], free])

    def to_tensor(point: np.ndarray) -> Tensor:
        # A line search can overstep a bound by a rounding error.
        return start.new_tensor(point).clamp(0, 1)

    @torch.enable_grad()
    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        free = to_tensor(point).requires_grad_()
        loss = -likelihood(with_fixed(free), samples)
        if prior is not None:
            loss = loss - prior.log_density(free) / len(samples)
        (gradient,) = torch.autograd.grad(loss, free)
        return loss.item(), gradient.cpu().double().numpy()

    point = start[num_fixed:].cpu().double().numpy()
    if point.size == 0:
        return mrf, -loss_and_gradient(point)[0]
    # Gains below the rounding error of the loss only prolong the line search.
    options = {"ftol": torch.finfo(start.dtype).eps}
    best = minimize(loss_and_gradient, point, jac=True, method="L-BFGS-B", bounds=Bounds(0, 1), options=options)
    return mrf.with_weights(with_fixed(to_tensor(best.x))), -float(best.fun)
