"""Between unit-length image vectors and numbers of about unit size."""

import torch
from torch import Tensor, nn


class ImageScale(nn.Module):
    """The training images' mean vector, and the root mean square of what is left.

    Image vectors have tiny entries and mostly point one way, which a layer would take long to learn by itself.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.tensor(width**-0.5))

    def fit(self, images: Tensor) -> None:
        variance, mean = torch.var_mean(images, dim=0, correction=0)
        self.mean.copy_(mean)
        self.spread.copy_(variance.mean().sqrt().clamp_min(1e-4))

    def standardise(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.spread

    def restore(self, values: Tensor) -> Tensor:
        return self.mean + self.spread * values.to(self.mean.dtype)
