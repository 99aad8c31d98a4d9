"""Where to compute, and in which precision."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from dialoggraph.errors import InputError

Precision = Literal["auto", "fp32", "bf16"]


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool

    @classmethod
    def choose(cls, device: str | torch.device = "auto", precision: Precision = "auto") -> "Hardware":
        if precision not in ("auto", "fp32", "bf16"):
            raise InputError(f"precision must be auto, fp32 or bf16, not {precision!r}")
        chosen = _find_device(device)
        return cls(chosen, precision == "bf16" or (precision == "auto" and has_bf16(chosen)))

    @property
    def precision(self) -> Precision:
        return "bf16" if self.bf16 else "fp32"

    def seed(self, *keys: int) -> None:
        """Seed this device's random numbers, and no other's."""
        seed = int(np.random.SeedSequence([key % 2**64 for key in keys]).generate_state(1)[0])
        (torch.default_generator if self.device.type == "cpu" else torch.get_device_module(self.device)).manual_seed(
            seed
        )

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, dtype=torch.bfloat16, enabled=self.bf16)


def has_bf16(device: torch.device) -> bool:
    """Whether the device multiplies bf16 itself. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def _find_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"device {name} cannot be used: {str(error).splitlines()[0]}") from None
    return device
