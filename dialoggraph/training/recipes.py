"""How a model is trained, apart from what it is made of. The defaults are the schedule of Zheng et al."""

import math
import os
import sys
from typing import Annotated, Any, Literal

import torch
from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Share = Annotated[float, Meta(ge=0, lt=1)]

ONE_CYCLE: dict[str, Any] = {"schedule": "one-cycle", "weight_decay": 0.05, "clip_norm": 5.0}


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    """The training settings that every objective has. Subclass it to add your own; each needs a default.

    Args:
        epochs: How often the examples are passed over.
        batch_size: The examples in a step, over all processes. For the built-in models an example is a dialog.
        seed: The seed of the first weights, the order of the examples and dropout.
        learning_rate: The highest learning rate of AdamW.
        schedule: "exponential" decays at each step, and "one-cycle" rises and then falls to 0.
        weight_decay: The weight decay of AdamW.
        clip_norm: The largest norm of a step's gradient, or None for no limit.
    """

    epochs: Count = 5
    batch_size: Count = 32
    seed: Annotated[int, Meta(ge=0, le=2**32)] = 0
    learning_rate: Annotated[float, Meta(gt=0, le=1e30)] = 1e-3
    schedule: Literal["exponential", "one-cycle"] = "exponential"
    weight_decay: Weight = 0.0
    clip_norm: Annotated[float, Meta(gt=0)] | None = None

    def rate_at(self, step: int, steps: int) -> float:
        """The learning rate of a step (from 0), out of ``steps`` in all."""
        if self.schedule == "exponential":
            return self.learning_rate * max(0.99976**step, 0.05)
        # On a small corpus a tenth of the steps is too short a warm-up for Adam.
        warm_up = max(math.ceil(0.1 * steps), min(50, steps // 2))
        return self.learning_rate * min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))


class WordRecipe(Recipe, frozen=True):
    """A recipe for a model with word embeddings, which learn at ``word_rate`` times the rate unless frozen."""

    word_rate: Annotated[float, Meta(gt=0, le=1e4)] = 1.0
    freeze_words: bool = False


class RunSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How far and by what means a run goes. These may differ when it is resumed."""

    max_steps: Count | None = None
    accumulate: Count = 1
    workers: Annotated[int, Meta(ge=0, le=256)] | None = None
    checkpoint_minutes: Weight = 5.0
    tensorboard: bool = False

    def workers_on(self, device: torch.device) -> int:
        """By default up to 8 for each GPU, and none on a CPU, whose cores are busy.

        Only Linux forks them. Elsewhere they would run the user's script again, so they have to be asked for.
        """
        if self.workers is not None or device.type == "cpu" or sys.platform != "linux":
            return self.workers or 0
        cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return min(8, max(0, cores - 1))
