"""Lower limits on a job's time: the bare work that any program for it would have to do."""

import io
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
import torch
from matplotlib.figure import Figure
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from benchmarks.measuring import seconds
from dialoggraph.nn.kernels.int8_linear import Int8Linear
from dialoggraph.nn.kernels.matmul import linear


class _Products(TorchDispatchMode):
    """Counts the floating-point operations of matrix products, by number type."""

    def __init__(self) -> None:
        super().__init__()
        self.flops: Counter[torch.dtype] = Counter()

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.overloadpacket.__name__ in ("conv2d", "linear", "matmul"):  # inference mode leaves these whole
            with self:
                return function.decompose(*args, **(kwargs or {}))
        result, name = function(*args, **(kwargs or {})), function.overloadpacket.__name__
        if function.overloadpacket in flop_registry:
            self.flops[args[0].dtype] += flop_registry[function.overloadpacket](*args, **(kwargs or {}), out_val=result)
        elif name == "_linear_pointwise":
            self.flops[args[0].dtype] += 2 * len(args[0]) * args[1].numel()
        elif name == "qlinear_pointwise":
            self.flops[torch.int8] += 2 * args[0].numel() * result.size(-1)
        elif name.startswith("mkldnn_rnn_layer"):
            steps = args[0].numel() // args[0].size(-1)
            self.flops[args[0].dtype] += (4 if "backward" in name else 2) * steps * (args[1].numel() + args[2].numel())
        return result


@cache
def best_rate(dtype: torch.dtype, device: str) -> float:
    """Operations a second in a large product."""
    x, y = torch.randn(2, 2048, 2048, device=device)
    if dtype == torch.int8:
        product = partial(Int8Linear(torch.nn.Linear(2048, 2048)), x)
    else:
        product = partial(linear, x.to(dtype), y.to(dtype))
    return 2 * 2048**3 / min(seconds(lambda: product()[0, 0].item()) for _ in range(4))


def products(work: Callable[[], object], device: str) -> float:
    with _Products() as counted:
        work()
    return sum(flops / best_rate(dtype, device) for dtype, flops in counted.flops.items())


def json_round_trip(path: str, write: bool) -> float:
    content = Path(path).read_bytes()
    return seconds(lambda: msgspec.json.encode(msgspec.json.decode(content)) if write else msgspec.json.decode(content))


def blank_picture(path: str) -> float:
    with Image.open(path) as picture:
        figure = Figure(figsize=(picture.width / 100, picture.height / 100), dpi=100)
    return seconds(figure.savefig, io.BytesIO())
