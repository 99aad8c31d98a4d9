"""Layers: tensors in, tensors out."""

from dialoggraph.nn.em_conv import EMConv
from dialoggraph.nn.links import ConstantLink, CuedLink, DotLink, Link
from dialoggraph.nn.reasoners import EncodedGraph, Inferred, Reasoner, query_nodes

__all__ = [
    "ConstantLink",
    "CuedLink",
    "DotLink",
    "EMConv",
    "EncodedGraph",
    "Inferred",
    "Link",
    "Reasoner",
    "query_nodes",
]
