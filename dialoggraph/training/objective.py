"""What the trainer needs to know about a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from dialoggraph.data.corpus import Corpus
from dialoggraph.training.sampler import Share


class Objective(nn.Module, ABC):
    """Owns the modules in training, and turns batches into losses.

    Attributes:
        dialogs: the corpus's dialogs to train on.
        make_batch: a share to tensors. It runs in loader workers, so it holds no module.
        fingerprint: a digest of the data, by which resuming notices other data.
    """

    dialogs: np.ndarray
    make_batch: Callable[[Share], Any]
    fingerprint: str

    @abstractmethod
    def forward(self, batch: Any, epoch: int) -> dict[str, Tensor]:
        """The losses named in `loss_weights`, scaled so that a step's shares add up to the step's means."""

    @property
    @abstractmethod
    def loss_weights(self) -> dict[str, float]: ...

    def resting(self, epoch: int) -> set[nn.Parameter]:
        """The parameters that this epoch leaves alone: no momentum and no decay moves them."""
        return set()

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what was trained as a model folder."""


def fingerprint(corpus: Corpus, image_input: object, more: bytes = b"") -> str:
    return sha256(f"{corpus.fingerprint()} {image_input}".encode() + more).hexdigest()
