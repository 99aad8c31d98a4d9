"""Dropout that draws four mask entries from each random number."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """`torch.nn.Dropout`, about four times as fast on a CPU, where drawing the mask is nearly all of its cost."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and 0 < self.p < 1):
            return super().forward(input)
        return input * dropout_mask(input, self.p)


def dropout_mask(like: Tensor, share: float) -> Tensor:
    """Return a tensor shaped ``like`` another: 0 in a ``share`` of the entries, and 1 / (1 - share) in the others."""
    bits = like.new_empty((like.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    keep = bits.view(torch.int16)[: like.numel()].view(like.shape) >= int(share * 2**16) - 2**15
    return keep.view(torch.uint8).to(like.dtype).mul_(1 / (1 - share))
