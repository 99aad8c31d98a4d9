"""Which examples each step of a run sees. It depends on the seed alone, so a run can be entered at any step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# A pass may always take the memory of this many ordinary examples.
PASS_COST = 48


class Share(NamedTuple):
    """The ``examples`` that one process takes in one pass, out of the ``whole`` batch of a ``step``."""

    examples: np.ndarray
    whole: np.ndarray
    seed: int
    step: int


@dataclass(frozen=True, eq=False)
class Sampler:
    """Shuffled batches. A batch is the same however many processes and passes share it."""

    examples: np.ndarray
    batch_size: int
    seed: int
    cost: np.ndarray | None = None

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.examples) / self.batch_size)

    def shares(self, steps: range, parts: int, own: range) -> Iterator[list[Share]]:
        """For each of ``steps``, which lie in one epoch, the ``own`` ones of its ``parts`` shares."""
        epoch = steps.start // self.steps_per_epoch
        order = np.random.default_rng([self.seed, epoch]).permutation(self.examples)
        limit = max(PASS_COST, 1.5 * self.batch_size) / parts
        for step in steps:
            start = step % self.steps_per_epoch * self.batch_size
            whole = order[start : start + self.batch_size]
            pieces = np.array_split(whole, parts)
            yield [Share(run, whole, self.seed, step) for part in own for run in self._within(pieces[part], limit)]

    def _within(self, examples: np.ndarray, limit: float) -> list[np.ndarray]:
        """Runs that cost no more than ``limit``, or that are a single example."""
        if self.cost is None:
            return [examples]
        starts, total = [], 0.0
        for place, cost in enumerate(self.cost[examples].tolist()):
            if place and total + cost > limit:
                starts.append(place)
                total = 0.0
            total += cost
        return np.split(examples, starts)
