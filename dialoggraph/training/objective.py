"""What the trainer needs to know about a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from dialoggraph.training.schedule import Share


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

    def rate_share(self, parameter: str) -> float:
        """The share of the learning rate for the parameter of this name."""
        return 1.0

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what was trained as a model folder."""
