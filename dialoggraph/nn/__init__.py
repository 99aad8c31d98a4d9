"""Layers: tensors in, tensors out."""

from dialoggraph.nn.em_conv import EMConv
from dialoggraph.nn.links import ConstantLink, CuedLink, DotLink, Link

__all__ = ["ConstantLink", "CuedLink", "DotLink", "EMConv", "Link"]
