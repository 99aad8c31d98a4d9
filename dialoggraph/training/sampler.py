"""Which dialogs each step of a run sees. It depends on the seed alone, so a run can be entered at any step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Share(NamedTuple):
    """The ``dialogs`` that one process takes in one pass, out of the step's ``whole`` batch."""

    dialogs: np.ndarray
    whole: np.ndarray
    seed: int
    step: int


@dataclass(frozen=True, eq=False)
class Sampler:
    """Shuffled batches of whole dialogs. A batch is the same however many processes and passes share it."""

    dialogs: np.ndarray
    batch_size: int
    seed: int

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.dialogs) / self.batch_size)

    def shares(self, steps: range, parts: int, own: range) -> Iterator[Share]:
        """For each of ``steps``, which lie in one epoch, the ``own`` ones of its ``parts`` shares."""
        epoch = steps.start // self.steps_per_epoch
        order = np.random.default_rng([self.seed, epoch]).permutation(self.dialogs)
        for step in steps:
            start = step % self.steps_per_epoch * self.batch_size
            whole = order[start : start + self.batch_size]
            pieces = np.array_split(whole, parts)
            yield from (Share(pieces[part], whole, self.seed, step) for part in own)
