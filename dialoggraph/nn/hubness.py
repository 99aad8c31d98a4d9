"""A correction for images that lie near all texts, and would win searches that are about other images."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CLUSTERS = 256
SHARPNESS = 70.0
_STEPS = 8


class Hubness(nn.Module):
    """The soft maximum of an image's cosines to the training captions, which are kept as the means of clusters.

    Args:
        width: The length C of the vectors.
    """

    centres: Tensor
    sizes: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(CLUSTERS, width))
        self.register_buffer("sizes", torch.ones(CLUSTERS))

    def fit(self, captions: Tensor) -> None:
        """Cluster ``[T, C]`` unit vectors by spherical k-means."""
        centres = captions[torch.arange(CLUSTERS) * len(captions) // CLUSTERS]
        for _ in range(_STEPS):
            nearest = (captions @ centres.T).argmax(dim=1)
            centres = F.normalize(torch.zeros_like(centres).index_add(0, nearest, captions))
        self.centres.copy_(centres)
        self.sizes.copy_(torch.bincount(nearest, minlength=CLUSTERS))

    def forward(self, images: Tensor) -> Tensor:
        """Return ``[N]`` for ``[N, C]`` unit vectors."""
        logits = F.linear(images, SHARPNESS * self.centres, (self.sizes / self.sizes.sum()).log())
        return logits.logsumexp(dim=1) / SHARPNESS
