"""Logistic regression from image vectors to yes-or-no answers, for many questions at once."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

# The variances of the Gaussian priors: on each weight of a question's own, and on its own bias.
WEIGHT_VARIANCE = 1 / 150
BIAS_VARIANCE = 4.0
# What serves where there are no labels to tell.
USUAL_SLOPE = 1.0
USUAL_BIAS = -3.0
STEPS = 80


class FittedProbes(NamedTuple):
    """Each question's ``weight`` ``[Q, C]`` and ``bias`` ``[Q]``, and the ``slope`` and ``usual_bias`` they share."""

    weight: Tensor
    bias: Tensor
    slope: Tensor
    usual_bias: Tensor


@torch.enable_grad()
def fit_probes(images: Tensor, directions: Tensor, yes: Tensor, no: Tensor) -> FittedProbes:
    """Fit the logit of yes as ``images @ weight.T + bias``.

    A question's weight is its text's direction times a shared slope, plus a part of its own that the prior keeps
    small. So a question with few labels, or none, is answered as the text encoder would answer it.

    Args:
        images: ``[N, C]``, centred, with entries of unit variance.
        directions: ``[Q, C]`` unit vectors, made from the questions' texts.
        yes: ``[N, Q]``, how often the answer was yes.
        no: ``[N, Q]``, how often it was no.
    """
    own_weight = torch.zeros_like(directions, requires_grad=True)
    own_bias = torch.zeros_like(directions[:, 0], requires_grad=True)
    shared = directions.new_zeros(2, requires_grad=True)

    def probes() -> FittedProbes:
        slope = USUAL_SLOPE + 0.1 * shared[0]
        usual_bias = USUAL_BIAS + 0.3 * shared[1]
        weight = slope * directions + WEIGHT_VARIANCE**0.5 * own_weight
        return FittedProbes(weight, usual_bias + own_bias, slope, usual_bias)

    def loss() -> Tensor:
        optimizer.zero_grad()
        logits = F.linear(images, *probes()[:2])
        prior = own_weight.square().sum() + own_bias.square().sum() / BIAS_VARIANCE + shared.square().sum()
        total = (yes * F.softplus(-logits) + no * F.softplus(logits)).sum() + prior / 2
        total.backward()
        return total.detach()

    optimizer = torch.optim.LBFGS([own_weight, own_bias, shared], max_iter=STEPS, line_search_fn="strong_wolfe")
    optimizer.step(loss)
    return FittedProbes(*(part.detach() for part in probes()))
