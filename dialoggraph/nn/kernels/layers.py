"""torch's layers for inputs whose number of rows changes at every step."""

import torch
from torch import Tensor, nn

from dialoggraph.nn.kernels.matmul import with_usual_rows


def _compiles_kernels(x: Tensor) -> bool:
    """Whether each new shape of ``x`` would make oneDNN compile a product, and two more for its gradients."""
    return x.is_cpu and x.dim() == 2 and torch.is_autocast_enabled("cpu") and not torch.compiler.is_compiling()


class Linear(nn.Linear):
    """`torch.nn.Linear`, which pads its input to a usual number of rows where that is faster."""

    def forward(self, input: Tensor) -> Tensor:
        if not _compiles_kernels(input):
            return super().forward(input)
        return super().forward(with_usual_rows(input.to(torch.get_autocast_dtype("cpu"))))[: len(input)]


class GRUCell(nn.GRUCell):
    """`torch.nn.GRUCell`, which pads as `Linear` does."""

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        if hx is None or not _compiles_kernels(input):
            return super().forward(input, hx)
        return super().forward(with_usual_rows(input), with_usual_rows(hx))[: len(input)]
