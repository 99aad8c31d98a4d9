"""Matrix products for hand-written passes (no autograd), tuned for row counts that change at every call."""

import os
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor


def limit_kernel_caches() -> None:
    """Keep the CPU kernels of 256 shapes instead of 1,024, unless the environment already says how many.

    Otherwise training's memory creeps up by a gigabyte as the caches of oneDNN and torch turn over. Their sizes can
    only be set through the environment, which they read once, at their first kernel.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "256")


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return ``x @ weight.T + bias``, ``[N, O]``, for ``x`` ``[N, I]``, ``weight`` ``[O, I]`` and ``bias`` ``[O]``."""
    return product(with_usual_rows(x), weight, bias)[: len(x)]


def outer_sum(x: Tensor, y: Tensor) -> Tensor:
    """Return ``x.T @ y``, ``[I, O]``, for ``x`` ``[N, I]`` and ``y`` ``[N, O]``."""
    return product(with_usual_rows(x).T, with_usual_rows(y).T, None)


def usual_rows(count: int) -> int:
    """Round a number of rows up to one of eight for each power of two.

    oneDNN compiles a kernel for each new shape, which can take longer than the product.
    """
    grain = max(16, 2 ** (count.bit_length() - 4)) if count > 8 else 8
    return count + -count % grain


def with_usual_rows(x: Tensor) -> Tensor:
    """Return ``x`` ``[N, I]``, on a CPU with rows of zeros up to `usual_rows`."""
    spare = usual_rows(len(x)) - len(x)
    return torch.cat([x, x.new_zeros(spare, x.size(1))]) if spare and x.is_cpu else x


def product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """As `linear`, for a number of rows that recurs."""
    # oneDNN's fp32 product is twice as fast as the default one on AMD processors. bf16 goes there anyway.
    if x.is_cpu and _has_onednn_product() and x.dtype == torch.float32 and torch.backends.mkldnn.enabled:
        return _onednn_product(x, weight, bias)
    return F.linear(x, weight, bias)


def _onednn_product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


@cache
def _has_onednn_product() -> bool:
    """The operator is private, so another build of torch may lack it or call it differently."""
    limit_kernel_caches()
    x = torch.eye(2, dtype=torch.float32, device="cpu")
    try:
        return torch.equal(_onednn_product(x, x, x[0]).float(), x + x[0])
    except AttributeError, RuntimeError, TypeError:
        return False
