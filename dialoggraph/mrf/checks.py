"""Checks that turn a malformed tensor into an error that names it."""

import torch
from torch import Tensor

from dialoggraph.errors import InputError

Shape = tuple[int | str, ...]
"""An int is a required size; a str names a free one."""


def check_tensor(
    name: str,
    value: object,
    shapes: list[Shape],
    dtypes: list[torch.dtype],
    device: torch.device | None = None,
) -> None:
    """Require a finite tensor with one of the shapes and one of the dtypes, on the device if given."""
    if not isinstance(value, Tensor):
        raise InputError(f"{name} must be a tensor, not {type(value).__name__}")
    if not any(_fits(value.shape, shape) for shape in shapes):
        allowed = " or ".join(f"[{', '.join(map(str, shape))}]" for shape in shapes)
        raise InputError(f"{name} must have shape {allowed}, not {list(value.shape)}")
    if value.dtype not in dtypes:
        raise InputError(f"{name} must have dtype {' or '.join(map(str, dtypes))}, not {value.dtype}")
    if device is not None and value.device != device:
        raise InputError(f"{name} is on {value.device}, but the MRF is on {device}")
    if not value.isfinite().all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity")


def check_range(name: str, value: Tensor, low: int, high: int) -> None:
    """Refuse the argument ``name`` if an entry of its ``value`` is below ``low`` or above ``high``."""
    outside = (value < low) | (value > high)
    if outside.any():
        place = outside.nonzero()[0].tolist()
        raise InputError(f"{name}{place} is {value[tuple(place)].item():g}, outside [{low}, {high}]")


def check_simple_graph(edge_index: Tensor, num_nodes: int) -> None:
    """Refuse self loops and repeated pairs: a pair listed twice is a cycle, so no tree would be exact."""
    check_range("edge_index", edge_index, 0, num_nodes - 1)
    low, high = edge_index.aminmax(dim=0)
    if (low == high).any():
        raise InputError(f"edge_index has a self loop at node {int(low[low == high][0])}")
    pairs, counts = (low * num_nodes + high).unique(return_counts=True)
    if (counts > 1).any():
        first, second = divmod(int(pairs[counts > 1][0]), num_nodes)
        raise InputError(
            f"edge_index joins nodes {first} and {second} more than once; list each edge in one direction "
            "only, as in edge_index[:, edge_index[0] < edge_index[1]]"
        )


def _fits(actual: torch.Size, shape: Shape) -> bool:
    return len(actual) == len(shape) and all(
        isinstance(wanted, str) or wanted == size for size, wanted in zip(actual, shape, strict=True)
    )
