"""Several models' metrics over their seeds, and each one's difference from the first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dialoggraph.errors import InputError
from dialoggraph.evaluation.tables import formats
from dialoggraph.evaluation.tables.intervals import interval

Terms = Mapping[str, ArrayLike]


@dataclass(frozen=True, eq=False)
class Table:
    """What `table` returns. It prints as Markdown.

    Attributes:
        frame: A row for each model and metric, with the columns ``model``, ``seeds``, ``metric``, ``value``, ``low``
            and ``high``. ``difference``, ``difference_low`` and ``difference_high`` hold the value less the first
            model's. ``real`` says whether that interval leaves out 0 and rests on two or more seeds of both models.
        confidence: That of the intervals.
        inputs: The files and folders that were read, which `write_table` never replaces.
    """

    frame: pd.DataFrame
    confidence: float = 0.95
    inputs: tuple[Path, ...] = ()

    @classmethod
    def of(cls, models: Mapping[str, Sequence[Terms]], dialog: ArrayLike, confidence: float = 0.95) -> Table:
        """Make a table for any task.

        Args:
            models: For each model's name and each of its seeds, the terms ``[T]`` of each metric. A metric is the
                mean of its terms, leaving out NaN.
            dialog: ``[T]``, the dialog of each term. Only terms of different dialogs count as independent.
            confidence: How often an interval should hold the true value.
        """
        if not 0 < confidence < 1:
            raise InputError(f"the confidence must lie between 0 and 1, not {confidence}")
        runs = [run for seeds in models.values() for run in seeds]
        if not runs or not all(models.values()):
            raise InputError("a table needs at least one model, and a run of each")
        metrics = [metric for metric in runs[0] if all(metric in run for run in runs)]
        if not metrics:
            raise InputError("there is no metric for a table: the dialogs hold no true answers")
        dialog = np.asarray(dialog)
        if any(np.shape(run[metric]) != dialog.shape for run in runs for metric in metrics):
            raise InputError(f"each metric needs one term for each of the {len(dialog)} entries of `dialog`")
        rows: list[list[object]] = []
        first = next(iter(models.values()))
        for name, seeds in models.items():
            for metric in metrics:
                own, base = (np.array([run[metric] for run in side], float) for side in (seeds, first))
                gap = interval(own, dialog, base, confidence) if len(rows) >= len(metrics) else (np.nan,) * 3
                real = min(len(own), len(base)) > 1 and (gap[1] > 0 or gap[2] < 0)
                rows.append([name, len(seeds), metric, *interval(own, dialog, None, confidence), *gap, real])
        return cls(pd.DataFrame(rows, columns=formats.COLUMNS), confidence)

    def markdown(self, more: Mapping[str, Sequence[str]] | None = None) -> str:
        """Return the table as Markdown. ``more`` holds further columns by their headings, such as published scores."""
        return formats.markdown(self.frame, self.confidence, more or {})

    def latex(self, more: Mapping[str, Sequence[str]] | None = None) -> str:
        """Return a LaTeX ``tabular`` that needs no package. ``more`` is as for `markdown`."""
        return formats.latex(self.frame, self.confidence, more or {})

    def csv(self) -> str:
        """Return `frame` as CSV."""
        return formats.csv(self.frame)

    def __repr__(self) -> str:
        return self.markdown()

    def _repr_markdown_(self) -> str:
        return self.markdown()
