"""Enumeration of every joint state of a small MRF."""

import math

import torch
from torch import Tensor

from dialoggraph.errors import InputError
from dialoggraph.mrf.field import MRF

MAX_TABLE_SIZE = 2**24
"""The most numbers, ``K**N * (N + E)``, in the table of all joint states' potentials."""


def is_enumerable(mrf: MRF) -> bool:
    """Return whether the table of all joint states of ``mrf`` fits `MAX_TABLE_SIZE`."""
    # In logarithms, since K**N of a large graph is itself slow to compute.
    log_size = mrf.num_nodes * math.log2(mrf.num_states) + math.log2(mrf.num_nodes + mrf.num_edges)
    return log_size <= math.log2(MAX_TABLE_SIZE)


def all_states(mrf: MRF) -> Tensor:
    """Return every joint state of ``mrf``, ``[K**N, N]``."""
    if not is_enumerable(mrf):
        raise InputError(
            f"{mrf} is too large to enumerate: states**nodes * (nodes + edges) must be at most "
            f"{MAX_TABLE_SIZE:,}; to fit or score it, use method='pseudo'"
        )
    one_node = torch.arange(mrf.num_states, device=mrf.device)
    return torch.cartesian_prod(*[one_node] * mrf.num_nodes).view(-1, mrf.num_nodes)


@torch.no_grad()
def sample(mrf: MRF, num_samples: int, generator: torch.Generator | None = None) -> Tensor:
    r"""Return independent draws from :math:`p(v \mid W)`, ``[num_samples, N]``.

    Args:
        mrf: The field, which must be small enough to enumerate.
        num_samples: The number of draws.
        generator: The source of random numbers. By default it is the device's own.
    """
    if num_samples < 1:
        raise InputError(f"num_samples must be at least 1, not {num_samples}")
    states = all_states(mrf)
    probability = mrf.energy(states).neg().softmax(dim=0)
    return states[probability.multinomial(num_samples, replacement=True, generator=generator)]
