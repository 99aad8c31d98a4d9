"""Pretrained networks. Each library has a module ``from_<library>`` with two functions.

``load(name, download)`` returns an `ImageEncoder`. ``preprocessing(name)`` returns only its ``prepare``, and neither
loads weights nor downloads anything.
"""

from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image
from torch import Tensor, nn

Prepare = Callable[[Image.Image], Tensor]


@dataclass(frozen=True)
class ImageEncoder:
    """A pretrained network with the functions that run it.

    Attributes:
        network: holds the weights that ``encode`` uses.
        prepare: one RGB image to ``[3, H, W]``, with the preprocessing published beside the weights.
        encode: ``[N, 3, H, W]`` to vectors ``[N, D]`` or regions ``[N, R, D]``.
    """

    network: nn.Module
    prepare: Prepare
    encode: Callable[[Tensor], Tensor]


def map_to_regions(feature_map: Tensor) -> Tensor:
    """``[N, D, H, W]`` to ``[N, H * W, D]``, row by row from the top left."""
    return feature_map.flatten(2).transpose(1, 2)
