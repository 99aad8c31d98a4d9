"""Where to compute, and in which precision."""

import logging
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from dialoggraph.errors import InputError

Precision = Literal["auto", "fp32", "bf16"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hardware:
    """A device and a precision.

    Args:
        device: The device that computes.
        bf16: Whether `autocast` computes in bfloat16 rather than float32.
    """

    device: torch.device
    bf16: bool

    @classmethod
    def choose(cls, device: str | torch.device = "auto", precision: Precision = "auto") -> Hardware:
        """Check a user's choice, and settle what it leaves open.

        Args:
            device: A name such as "cpu" or "cuda:1". "auto" is a GPU that the installed PyTorch can run, or the CPU.
            precision: "fp32" or "bf16". "auto" is bf16 on a device that has instructions for it.
        """
        if precision not in ("auto", "fp32", "bf16"):
            raise InputError(f"`precision` must be auto, fp32 or bf16, not {precision!r}")
        chosen = _best_device() if device == "auto" else _checked_device(device)
        return cls(chosen, precision == "bf16" or (precision == "auto" and has_bf16(chosen)))

    @property
    def precision(self) -> Precision:
        """The name of the precision."""
        return "bf16" if self.bf16 else "fp32"

    def seed(self, *keys: int) -> None:
        """Seed this device's random numbers from the integers ``keys``, and leave those of other devices alone."""
        seed = derived_seed(*keys)
        if self.device.type == "cpu":
            torch.default_generator.manual_seed(seed)
            return
        with torch.accelerator.device_index(self.device.index):
            torch.get_device_module(self.device).manual_seed(seed)

    def autocast(self) -> torch.autocast:
        """Return a context in which the device computes in this precision."""
        return torch.autocast(self.device.type, dtype=torch.bfloat16, enabled=self.bf16)


def derived_seed(*keys: int) -> int:
    """Return a seed for the integers ``keys``. Keys that are close give unrelated seeds."""
    return int(np.random.SeedSequence([key % 2**64 for key in keys]).generate_state(1)[0])


def has_bf16(device: torch.device) -> bool:
    """Return whether ``device`` multiplies bf16 itself. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def _best_device() -> torch.device:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    # The current GPU goes by a name without a number, because torchrun gives each process its own later.
    names = ["cuda" if index == torch.cuda.current_device() else f"cuda:{index}" for index in range(count)]
    for name in sorted(names):
        try:
            return _checked_device(name)
        except InputError as error:
            log.warning("%s", error)
    return torch.device("cpu")


def _checked_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise InputError(f"device {name} cannot be used: {str(error).splitlines()[0]}") from None
    if device.type == "meta":
        raise InputError(f"device {name} cannot be used: its tensors hold no values")
    if device.type == "cuda" and not _has_kernels(device):
        card = torch.cuda.get_device_name(device)
        raise InputError(f"device {name} cannot be used: the installed PyTorch was not built for the {card}")
    return torch.device("cpu") if device.type == "cpu" else device


def _has_kernels(device: torch.device) -> bool:
    """Machine code (sm) runs on later cards of its own generation, and PTX (compute) on all later cards.

    Trying a kernel instead would make every process of a torchrun launch take memory on the first GPU.
    """
    card = torch.cuda.get_device_capability(device)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built:  # AMD's builds name their cards in another way
        return True
    return any(
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in built
    )
