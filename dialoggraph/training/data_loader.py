"""Making batches ahead of the trainer, in worker processes if asked."""

import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from dialoggraph.errors import InputError
from dialoggraph.training.sampler import Share

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass
class _Batches(Dataset):
    make_batch: Callable[[Share], Any]

    def __getitem__(self, share: Share) -> Any:
        try:
            return self.make_batch(share) if len(share.examples) else None
        except InputError as error:
            return error  # raised in a worker, it would come back with a traceback as its message


def _unchanged(batch: Any) -> Any:
    return batch


def _start_worker(worker: int) -> None:
    # These go to the whole process group, and the trainer needs its workers to finish the step.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def load_batches(
    make_batch: Callable[[Share], Any], shares: Iterable[Share], workers: int, device: torch.device
) -> Generator[Any]:
    """A batch for each share, in order; None for an empty share.

    Close the generator when done. That ends the workers, which no signal would do at exit.
    """
    forks = workers > 0 and sys.platform == "linux"
    loader = DataLoader(
        _Batches(make_batch),
        batch_size=None,
        sampler=shares,
        num_workers=workers,
        collate_fn=_unchanged,
        worker_init_fn=_start_worker,
        multiprocessing_context="fork" if forks else None,
        pin_memory=device.type == "cuda",
        generator=torch.Generator(),
    )
    with _holding_signals() if forks else nullcontext():
        batches = iter(loader)
    try:
        for batch in batches:
            if isinstance(batch, InputError):
                raise batch
            yield batch
    finally:
        if workers:
            batches._shutdown_workers()  # type: ignore[attr-defined]


@contextmanager
def _holding_signals() -> Iterator[None]:
    """Workers inherit the mask, which covers the moments before they can ignore the signals."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
