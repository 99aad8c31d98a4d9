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


@dataclass(frozen=True, eq=False)
class Prediction:
    """A ranking of K candidates.

    Attributes:
        candidates: The texts, in the order in which they were given.
        probabilities: ``[K]``, in the same order.
        structure: The graph behind the ranking, or None for a model without edges.
    """

    candidates: Sequence[str]
    probabilities: np.ndarray
    structure: Structure | None

    @property
    def best(self) -> str:
        """The likeliest candidate. A tie does not depend on their order."""
        return self.candidates[self._order[0]]

    @property
    def ranking(self) -> pd.DataFrame:
        """A table of each ``candidate`` and its ``probability``, best first."""
        import pandas as pd

        texts = [self.candidates[row] for row in self._order]
        return pd.DataFrame({"candidate": texts, "probability": self.probabilities[self._order]})

    @cached_property
    def _order(self) -> np.ndarray:
        return best_first(self.candidates, self.probabilities)
