"""Making batches ahead of the trainer, in worker processes if asked."""

import signal
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from dialoggraph.errors import InputError
from dialoggraph.training.sampler import Share


@dataclass
class _Batches(Dataset):
    make_batch: Callable[[Share], Any]

    def __getitem__(self, share: Share) -> Any:
        try:
            return self.make_batch(share) if len(share.dialogs) else None
        except InputError as error:
            return error  # raised in a worker, it would come back with a traceback as its message


def _unchanged(batch: Any) -> Any:
    return batch


def _start_worker(worker: int) -> None:
    # Ctrl-C goes to the whole process group, and the trainer needs its workers to finish the step.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def load_batches(
    make_batch: Callable[[Share], Any], shares: Iterable[Share], workers: int, device: torch.device
) -> Iterator[Any]:
    """A batch for each share, in order; None for an empty share."""
    loader = DataLoader(
        _Batches(make_batch),
        batch_size=None,
        sampler=shares,
        num_workers=workers,
        collate_fn=_unchanged,
        worker_init_fn=_start_worker,
        pin_memory=device.type == "cuda",
        generator=torch.Generator(),
    )
    for batch in loader:
        if isinstance(batch, InputError):
            raise batch
        yield batch
