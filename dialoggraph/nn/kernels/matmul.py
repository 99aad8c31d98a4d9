"""Matrix products for hand-written passes (no autograd), tuned for row counts that change at every call."""

import os

import torch
import torch.nn.functional as F
from torch import Tensor

# oneDNN and torch each keep the kernels of the last 1,024 shapes, and training's memory would creep up by a
# gigabyte as those caches turn over. Both read their size at the first product.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "256")


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``x @ weight.T + bias``."""
    return _product(_with_usual_rows(x), weight, bias)[: len(x)]


def outer_sum(x: Tensor, y: Tensor) -> Tensor:
    """``x.T @ y``."""
    return _product(_with_usual_rows(x).T, _with_usual_rows(y).T, None)


def _with_usual_rows(x: Tensor) -> Tensor:
    # oneDNN compiles a kernel for each new shape, which can take longer than the product. Rows of zeros
    # bring the shapes down to eight for each power of two.
    grain = max(8, 2 ** (len(x).bit_length() - 4))
    spare = -len(x) % grain
    return torch.cat([x, x.new_zeros(spare, x.size(1))]) if spare and x.is_cpu else x


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    # oneDNN's fp32 product is twice as fast as the default one on AMD processors. bf16 goes there anyway.
    if x.is_cpu and x.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)
