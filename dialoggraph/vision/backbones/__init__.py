"""Pretrained networks. Each library has a module ``from_<library>`` with ``load(name) -> Backbone``."""

from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image
from torch import Tensor, nn


@dataclass(frozen=True)
class Backbone:
    """
    Attributes:
        network: holds the weights that ``encode`` uses.
        prepare: one RGB image to ``[3, H, W]``, with the preprocessing published beside the weights.
        encode: ``[N, 3, H, W]`` to vectors ``[N, D]`` or regions ``[N, R, D]``.
    """

    network: nn.Module
    prepare: Callable[[Image.Image], Tensor]
    encode: Callable[[Tensor], Tensor]


def map_to_regions(feature_map: Tensor) -> Tensor:
    """``[N, D, H, W]`` to ``[N, H * W, D]``, row by row from the top left."""
    return feature_map.flatten(2).transpose(1, 2)
