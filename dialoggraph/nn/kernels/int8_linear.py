"""Frozen linear layers with 8-bit products, which x86 processors compute about twice as fast as fp32."""

import platform
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# AVX2 adds two products in 16 bits. With inputs up to 255, weights beyond 63 could overflow that sum.
LARGEST_WEIGHT = 63
ZERO_POINT = 128


def has_int8(device: torch.device) -> bool:
    """Whether `Int8Linear` takes its fast path on this device at present. Under autocast it does not."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return (
        device.type == "cpu"
        and is_x86
        and torch.backends.mkldnn.is_available()
        and not torch.is_autocast_enabled("cpu")
    )


class Int8Linear(nn.Linear):
    """A linear layer for inference that rounds its weights and its input to 8 bits, where `has_int8`.

    Each row has a scale of its own, so a row's result does not depend on the others in the batch. The parameters stay
    in fp32, and must not change after the first call.

    Args:
        layer: the layer whose parameters are shared.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, bias=False, device="meta")
        self.weight = layer.weight
        self.bias = layer.bias

    @cached_property
    def _packed(self) -> tuple[Tensor, Tensor, Tensor]:
        weight = self.weight.detach()
        scales = _row_scales(weight, LARGEST_WEIGHT)
        packed = torch.ops.onednn.qlinear_prepack((weight / scales).round_().to(torch.int8), [256, self.in_features])
        return packed, scales.flatten(), torch.zeros(len(weight), dtype=torch.long)

    def forward(self, x: Tensor) -> Tensor:
        """Map ``[..., in_features]`` to ``[..., out_features]``."""
        if x.requires_grad or not x.numel() or not has_int8(x.device):
            return F.linear(x, self.weight, self.bias)
        rows = x.reshape(-1, self.in_features)
        scales = _row_scales(rows, ZERO_POINT - 1)
        # The conversion rounds down, hence the half. It is several times as fast by way of int32.
        rounded = torch.addcmul(rows.new_tensor(ZERO_POINT + 0.5), rows, 1 / scales).int().to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, ZERO_POINT, *self._packed, None, 1.0, 0, torch.float32, "none", [], ""
        )
        bias = product.new_zeros(()) if self.bias is None else self.bias.detach()
        return torch.addcmul(bias, product, scales, out=product).view(*x.shape[:-1], -1)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in super().__getstate__().items() if name != "_packed"}


def with_int8[AnyModule: nn.Module](module: AnyModule) -> AnyModule:
    """Make every linear layer below a frozen ``module`` an `Int8Linear`, in place. Its state dict stays the same.

    GELU's tanh form gives way to the exact one, which is four times as fast and differs by less than the rounding.
    """
    for name, child in module.named_children():
        if type(child) is nn.Linear:
            setattr(module, name, Int8Linear(child))
        elif type(child).__name__ == "GELUTanh":
            setattr(module, name, nn.GELU())
        else:
            with_int8(child)
    return module


def _row_scales(rows: Tensor, largest: int) -> Tensor:
    return torch.maximum(rows.amax(dim=1, keepdim=True), -rows.amin(dim=1, keepdim=True)).clamp_min(1e-12) / largest
