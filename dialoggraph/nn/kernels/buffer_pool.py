"""Large CPU buffers that are used again at the next training step.

The system hands out fresh memory one page fault at a time, which took a third of a step.
"""

import math
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor

_FROM_BYTES = 2**22
_HEADROOM = 1.15
_ALIGNMENT = 64


class BufferPool:
    """A store of spare buffers. A buffer comes back to it once the last tensor that views it is gone."""

    def __init__(self) -> None:
        self._spare: list[np.ndarray] = []

    @contextmanager
    def active(self) -> Iterator[None]:
        """Return a context in which `empty` draws on this pool."""
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    def release(self) -> None:
        """Give the spare buffers back to the system."""
        self._spare.clear()

    def take(self, size: int) -> Tensor:
        """Return an uninitialised tensor of ``size`` bytes."""
        self._spare.sort(key=len)
        row = sum(len(buffer) < size for buffer in self._spare)
        if row < len(self._spare) and len(self._spare[row]) < 2 * size:
            buffer = self._spare.pop(row)
        else:
            if self._spare:  # or buffers of outgrown sizes would pile up
                self._spare.pop(max(row - 1, 0))
            # Unlike torch, NumPy asks the system for huge pages. It does not align them for wide vectors.
            buffer = np.empty(int(size * _HEADROOM), np.uint8)
            buffer = buffer[-buffer.ctypes.data % _ALIGNMENT :]
        part = buffer[:size]
        weakref.finalize(part, self._spare.append, buffer)
        return torch.from_numpy(part)


_active: ContextVar[BufferPool | None] = ContextVar("buffer_pool", default=None)


def empty(like: Tensor, *shape: int) -> Tensor:
    """Return ``like.new_empty(shape)``, from the active `BufferPool` if there is one."""
    buffer_pool = _active.get()
    size = math.prod(shape) * like.element_size()
    if buffer_pool is None or not like.is_cpu or size < _FROM_BYTES:
        return like.new_empty(shape)
    return buffer_pool.take(size).view(like.dtype).view(shape)
