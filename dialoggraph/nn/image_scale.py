"""Between unit-length image vectors and numbers of about unit size."""

import torch
from torch import Tensor, nn


class ImageScale(nn.Module):
    """The training images' mean vector, and the root mean square of what is left.

    Image vectors have tiny entries and mostly point one way, which a layer would take long to learn by itself.

    Args:
        width: The size C of an image vector.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.tensor(width**-0.5))

    def fit(self, images: Tensor) -> None:
        """Take the mean and the spread from the training ``images`` ``[N, C]``."""
        variance, mean = torch.var_mean(images, dim=0, correction=0)
        self.mean.copy_(mean)
        self.spread.copy_(variance.mean().sqrt().clamp_min(1e-4))

    def standardise(self, images: Tensor) -> Tensor:
        """Return ``images`` ``[..., C]`` as numbers of mean 0 and about unit size."""
        return (images - self.mean) / self.spread

    def restore(self, values: Tensor) -> Tensor:
        """Return the image vectors that ``values`` ``[..., C]`` stand for. This undoes `standardise`."""
        return self.mean + self.spread * values.to(self.mean.dtype)
