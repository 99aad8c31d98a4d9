"""The processes of a ``torchrun`` launch. Without one there is a single process, and these calls do nothing."""

import atexit
import os
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Processes:
    """This process among those of a launch.

    Args:
        rank: Its number, from 0.
        count: The number of processes.
    """

    rank: int = 0
    count: int = 1

    @classmethod
    def join(cls, device: torch.device) -> Processes:
        """Connect to the others. If ``device`` is a GPU, make this process's own one the current device."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls()
        from accelerate import PartialState

        was_connected = torch.distributed.is_initialized()
        state = PartialState(cpu=device.type == "cpu")
        if not was_connected:
            # A thread of the connection that is still at work when Python shuts down aborts the process.
            atexit.register(state.destroy_process_group)
        return cls(state.process_index, state.num_processes)

    @property
    def is_main(self) -> bool:
        """Whether this is the process that writes files."""
        return self.rank == 0

    def gather[Part](self, part: Part) -> list[Part]:
        """Return every process's ``part``, in the order of their ranks. This also makes each wait for all."""
        if self.count == 1:
            return [part]
        from accelerate.utils import gather_object

        return gather_object([part])

    def copy_from_main(self, tensors: list[Tensor]) -> None:
        """Replace each of the ``tensors`` by the main process's."""
        if self.count == 1:
            return
        from accelerate.utils import broadcast

        for tensor in tensors:
            tensor.copy_(broadcast(tensor.contiguous()))

    def add_up(self, tensors: list[Tensor]) -> None:
        """Replace each of the ``tensors`` by its sum over the processes."""
        if self.count == 1:
            return
        from accelerate.utils import reduce

        total = reduce(torch.cat([tensor.flatten() for tensor in tensors]), "sum")
        for tensor, piece in zip(tensors, total.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(piece.view_as(tensor))
