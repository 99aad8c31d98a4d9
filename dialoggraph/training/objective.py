"""What the trainer needs to know about a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.io.tensor_files import write_tensors
from dialoggraph.hardware import Hardware
from dialoggraph.training.sampler import Share
from dialoggraph.vision.source import ImageSource

if TYPE_CHECKING:
    from dialoggraph.models.base import BaseModel


class Objective(nn.Module, ABC):
    """It owns the modules in training, and turns batches into losses. Subclass it to train a task of your own.

    Attributes:
        examples: ``[N]``, the numbers of the examples to train on. For the built-in models these are dialogs.
        make_batch: Turns a `Share` of a step's examples into tensors. It may run in other processes, so it
            should hold no module.
        loss_weights: The weight of each loss that `forward` returns.
        fingerprint: A digest of the data, by which resuming notices other data.
        digests: More such digests, each under a name for messages.
        cost: For each example number, how many ordinary examples' worth of memory it takes. A step that would take
            far more than usual is split into passes.
        rate_factors: The factor on the learning rate for parameters that should not get all of it.
    """

    examples: np.ndarray
    make_batch: Callable[[Share], Any]

    def __init__(self) -> None:
        super().__init__()
        self.loss_weights = {"loss": 1.0}
        self.fingerprint = ""
        self.digests: dict[str, str] = {}
        self.cost: np.ndarray | None = None
        self.rate_factors: dict[nn.Parameter, float] = {}

    @abstractmethod
    def forward(self, batch: Any, epoch: int) -> dict[str, Tensor]:
        """The losses named in `loss_weights`. Divide sums by counts over the whole step, so that shares add up."""

    def frozen_parameters(self, epoch: int) -> set[nn.Parameter]:
        """The parameters that this epoch leaves alone: no momentum and no decay moves them."""
        return set()

    def save(self, folder: Path) -> None:
        """Write what was trained into the run's folder; by default all weights, as ``model.safetensors``."""
        write_tensors(folder / "model.safetensors", self.state_dict())


@dataclass(frozen=True, eq=False)
class TrainingData:
    """What a model family makes its objective from.

    Attributes:
        corpus: The training dialogs.
        images: Their features or photos.
        dense: The file of relevance annotations, if one was given.
        hardware: Where training will run.
        fresh: Whether the model has never been trained, so that it should take its scales from this data.
    """

    corpus: Corpus
    images: ImageSource = field(default_factory=ImageSource)
    dense: StrPath | None = None
    hardware: Hardware = field(default_factory=lambda: Hardware(torch.device("cpu"), bf16=False))
    fresh: bool = True


class DialogObjective(Objective):
    """An objective that trains a model of a registered family on all dialogs of a corpus.

    Args:
        model: The model. A subclass keeps it as an attribute, so that its weights are trained.
        data: The dialogs and their images.
        recipe: The model's recipe.
    """

    def __init__(self, model: BaseModel, data: TrainingData, recipe: Any) -> None:
        super().__init__()
        corpus = data.corpus
        self.examples = corpus.by_image
        self.fingerprint = fingerprint(corpus, model)
        self.cost = dialog_cost(corpus)
        self.rate_factors = model.rate_factors(recipe)
        self._write = model.write

    def save(self, folder: Path) -> None:
        self._write(folder)


def dialog_cost(corpus: Corpus) -> np.ndarray:
    """``[D]``: the nodes in the graphs of all of a dialog's rounds, over the 65 of a ten-round dialog."""
    rounds = np.diff(corpus.round_ptr)
    return rounds * (rounds + 3) / 130


def fingerprint(corpus: Corpus, model: BaseModel, more: bytes = b"") -> str:
    """Stored checkpoints hold this digest, so its wording must never change."""
    image = model.image_input
    described = image and f"ImageInput(width={image.width}, extractor={image.extractor!r}, normalisation='l2')"
    return sha256(f"{corpus.fingerprint()} {described}".encode() + more).hexdigest()
