"""How a model is trained. The defaults are the schedule of Zheng et al."""

import math
import os
from typing import Annotated, Literal

import torch
from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]


class TrainingSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """All that the final weights depend on. A checkpoint stores these."""

    epochs: Count = 5
    batch_size: Count = 32
    seed: Annotated[int, Meta(ge=0, le=2**32)] = 0
    learning_rate: Annotated[float, Meta(gt=0, le=1e30)] = 1e-3
    pretrained_rate: Annotated[float, Meta(gt=0, le=1)] = 0.02
    word_rate: Annotated[float, Meta(gt=0, le=1e4)] = 1.0
    schedule: Literal["exponential", "one-cycle"] = "exponential"
    weight_decay: Weight = 0.0
    clip_norm: Annotated[float, Meta(gt=0)] | None = None
    negative_share: Annotated[float, Meta(gt=0, le=1)] = 1.0
    edge_dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    link_weight: Weight = 0.0
    entropy_weight: Weight = 0.0
    dense_weight: Annotated[float, Meta(ge=0, le=1)] = 0.9
    caption_dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    guess_weight: Weight = 1000.0
    guess_every: Count = 1
    human_rounds: Annotated[int, Meta(ge=0)] = 9
    policy_weight: Weight = 1.0

    def rate_share(self, parameter: str) -> float:
        """The factor on the learning rate for the parameter of this name."""
        if ".sentence_encoder." in parameter:
            return self.pretrained_rate
        return self.word_rate if parameter.endswith(("words.embedding.weight", "encoder.embedding.weight")) else 1.0

    def rate_at(self, step: int, steps: int) -> float:
        """The learning rate of a step (from 0), out of ``steps`` in all."""
        if self.schedule == "exponential":
            return self.learning_rate * max(0.99976**step, 0.05)
        # On a small corpus a tenth of the steps is too short a warm-up for Adam.
        warm_up = max(math.ceil(0.1 * steps), min(50, steps // 2))
        return self.learning_rate * min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))


class RunSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How far and by what means a run goes. These may differ when it is resumed."""

    max_steps: Count | None = None
    accumulate: Count = 1
    workers: Annotated[int, Meta(ge=0, le=256)] | None = None
    checkpoint_minutes: Weight = 5.0
    tensorboard: bool = False

    def workers_on(self, device: torch.device) -> int:
        """By default none on a CPU, whose cores are busy, and up to 8 for each GPU."""
        if self.workers is not None or device.type == "cpu":
            return self.workers or 0
        return min(8, max(0, (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1))
