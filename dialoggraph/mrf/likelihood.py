"""Likelihood and pseudo-likelihood of complete samples. Both logarithms are concave in the weights."""

from collections.abc import Callable
from typing import Literal, get_args

import torch
from torch import Tensor

from dialoggraph.errors import InputError
from dialoggraph.mrf.exact import all_states, is_enumerable
from dialoggraph.mrf.field import MRF

Method = Literal["auto", "exact", "pseudo"]
LogLikelihood = Callable[[Tensor, Tensor], Tensor]
"""From ``[N + E]`` weights and ``[S, N]`` samples to the mean over the samples."""


def log_likelihood(mrf: MRF, samples: Tensor, method: Method = "exact") -> Tensor:
    r"""Return the samples' mean log-likelihood, as a scalar.

    Args:
        mrf: The field.
        samples: The states, ``[N]`` or ``[S, N]``, of which none is hidden.
        method: "exact" is :math:`\log p(v \mid W)`, and "pseudo" is :math:`\sum_i \log p(v_i \mid v_{-i}, W)`.
            "auto" is exact if the field can be enumerated.
    """
    mrf.check_states("samples", samples)
    return likelihood_function(mrf, method)(mrf.weights, torch.atleast_2d(samples))


def likelihood_function(mrf: MRF, method: Method) -> LogLikelihood:
    """Return `log_likelihood` for ``mrf`` and ``method`` as a function of the weights and the samples."""
    if method not in get_args(Method):
        raise InputError(f"method must be one of {', '.join(get_args(Method))}, not {method!r}")
    if method == "exact" or (method == "auto" and is_enumerable(mrf)):
        return _exact(mrf)
    return _pseudo(mrf)


def _exact(mrf: MRF) -> LogLikelihood:
    table = mrf.potentials(all_states(mrf))

    def mean_log_likelihood(weights: Tensor, samples: Tensor) -> Tensor:
        log_normaliser = (table @ -weights).logsumexp(dim=0)
        return -mrf.potentials(samples).mean(dim=0) @ weights - log_normaliser

    return mean_log_likelihood


def _pseudo(mrf: MRF) -> LogLikelihood:
    def mean_log_likelihood(weights: Tensor, samples: Tensor) -> Tensor:
        log_conditional = mrf.with_weights(weights).local_energy(samples).neg().log_softmax(dim=-1)
        return log_conditional.gather(-1, samples[..., None]).sum() / len(samples)

    return mean_log_likelihood
