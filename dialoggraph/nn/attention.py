"""Weighing a set of vectors, such as an image's regions or a text's words."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dialoggraph.nn.kernels.chosen_rows import chosen_sums
from dialoggraph.nn.kernels.layers import Linear
from dialoggraph.nn.kernels.tanh import tanh_


class Attended(NamedTuple):
    """What P guides took from their sets of R items.

    Attributes:
        vectors: The weighted sums, ``[P, H]``.
        weights: The attention behind them, ``[P, R]``, or ``[P, 0]`` if there was none.
    """

    vectors: Tensor
    weights: Tensor


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """Return the softmax of ``logits`` ``[..., R]`` where ``mask`` holds. With nothing to weigh, all weights are 0."""
    return logits.masked_fill(~mask, torch.finfo(logits.dtype).min).softmax(dim=-1) * mask


def masked_mean(items: Tensor, mask: Tensor) -> Tensor:
    """Return the mean ``[S, H]`` of those ``items`` ``[S, R, H]`` for which ``mask`` ``[S, R]`` holds."""
    return (items * mask.unsqueeze(-1)).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp_min(1)


class GuidedAttention(nn.Module):
    r"""Additive attention (Lu et al. 2016): :math:`\sum_r \mathrm{softmax}_r(w^\top \tanh(W x_r + U g)) \, x_r`.

    Args:
        channels: The size H of the items and of the guides.
    """

    # Guides are taken in groups whose [guides, R, H] tensor fits the CPU's cache.
    GROUP_VALUES = 2**20

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.item = Linear(channels, channels)
        self.guide = Linear(channels, channels, bias=False)
        self.logit = Linear(channels, 1, bias=False)

    def forward(self, items: Tensor, mask: Tensor, guide: Tensor, which: Tensor) -> Attended:
        """Let P guides attend over S sets of up to R items.

        Args:
            items: The sets, ``[S, R, H]``.
            mask: Whether an item is real and not padding, ``[S, R]``.
            guide: The guides, ``[P, H]``.
            which: The set that each guide looks at, ``[P]``.
        """
        keys = self.item(items)
        guides = self.guide(guide).unsqueeze(1)
        grouped = items.is_cpu and not torch.is_grad_enabled()
        size = max(1, self.GROUP_VALUES // items[0].numel()) if grouped else len(which)
        groups = zip(which.split(size), guides.split(size), strict=True)
        logits = torch.cat([self.logit(tanh_(keys.index_select(0, sets).add_(group))) for sets, group in groups])
        weights = masked_softmax(logits.squeeze(-1), mask[which])
        rows = which.unsqueeze(1) * items.size(1) + torch.arange(items.size(1), device=which.device)
        return Attended(chosen_sums(weights, items.flatten(0, 1), rows), weights)
