"""What rankers return."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from torch import Tensor

from dialoggraph.data.ragged import Ragged
from dialoggraph.data.ties import best_first
from dialoggraph.models.structure import Structure

if TYPE_CHECKING:
    import pandas as pd


class Output(NamedTuple):
    """A model's forward pass over B rounds with K candidates and E edges.

    Attributes:
        scores: ``[B, K]``, with -inf for padding.
        alpha: ``[steps, E]``, the edges' weights at each step, for a model that infers them.
    """

    scores: Tensor
    alpha: Tensor | None = None


class Scored(NamedTuple):
    """A row for each round that was scored. The last two are empty for a model without them.

    Attributes:
        scores: The candidates' scores.
        weights: The edges' weights, as ``[edges, EM steps]``.
        attention: The query's attention over the image's regions.
    """

    scores: Ragged
    weights: Ragged
    attention: Ragged

    @classmethod
    def alone(cls, scores: Ragged) -> Scored:
        nothing = Ragged(np.zeros((0, 0)), np.zeros(len(scores) + 1, int))
        return cls(scores, nothing, nothing)

    @classmethod
    def join(cls, parts: Sequence[Scored]) -> Scored:
        return cls(*(Ragged.join(pieces) for pieces in zip(*parts, strict=True)))


class Reading(NamedTuple):
    """The ``question`` as a model read it, and the ``node`` of the dialog that it was completed from, if any."""

    question: str
    node: int | None = None


@dataclass(frozen=True, eq=False)
class Prediction:
    """A ranking of K candidates.

    Attributes:
        candidates: The texts, in the order in which they were given.
        probabilities: ``[K]``, in the same order.
        structure: The graph behind the ranking, or None for a model without edges.
        read_as: The question as the model read it, or None for a model that never rewrites questions.
        referent: The node that the question was completed from, if it was. The caption is 0, and round t is t.
    """

    candidates: Sequence[str]
    probabilities: np.ndarray
    structure: Structure | None
    read_as: str | None = None
    referent: int | None = None

    @property
    def best(self) -> str:
        """The likeliest candidate. A tie does not depend on their order."""
        return self.candidates[self._order[0]]

    @property
    def probability(self) -> float:
        """The probability of `best`."""
        return float(self.probabilities[self._order[0]])

    @property
    def leaned_on(self) -> int | None:
        """The `referent`, or else the node with the heaviest edge into the query.

        An empty caption does not count. It is None if that leaves no node, and for a model without edges.
        """
        if self.referent is not None or self.structure is None:
            return self.referent
        weights = self.structure.matrix()[-1] * [bool(node.text.strip()) for node in self.structure.nodes]
        return int(weights.argmax()) if weights.any() else None

    @property
    def ranking(self) -> pd.DataFrame:
        """A table of each ``candidate`` and its ``probability``, best first."""
        import pandas as pd

        texts = [self.candidates[row] for row in self._order]
        return pd.DataFrame({"candidate": texts, "probability": self.probabilities[self._order]})

    @cached_property
    def _order(self) -> np.ndarray:
        return best_first(self.candidates, self.probabilities)
