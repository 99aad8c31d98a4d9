"""Losses, validation metrics and the learning rate over the epochs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dialoggraph.errors import InputError
from dialoggraph.viz.figure import PaperFigure
from dialoggraph.viz.style import LOOKS, paper_style, quieten
from dialoggraph.viz.text import printable

if TYPE_CHECKING:
    import pandas as pd

_FRACTIONS = {"val_mrr": "MRR", "val_r1": "R@1", "val_r5": "R@5", "val_r10": "R@10"}
_MAX_MARKERS = 25
_LEGEND_CHARACTERS = 20


@paper_style()
def plot_learning_curve(history: pd.DataFrame) -> Figure:
    """Draw the losses, the validation metrics and the learning rate over the epochs.

    Args:
        history: a table with one row per epoch, such as a run's metrics.csv. It needs the columns ``epoch`` and
            ``loss``. Further ``*_loss`` columns, ``val_mrr``, ``val_r1``, ``val_r5``, ``val_r10``, ``val_mean_rank``,
            ``val_mpr`` and ``learning_rate`` are drawn where they hold values.
    """
    filled = history.dropna(axis="columns", how="all")
    for column in ("epoch", "loss"):
        if column not in filled:
            raise InputError(f"a learning curve needs values in the column {column!r}")
    parts = {name: name.removesuffix("_loss") for name in map(str, filled) if name.endswith("_loss")}
    wanted = {
        "Loss": {"loss": "total", **parts},
        "Validation": _FRACTIONS,
        "Validation mean rank": {"val_mean_rank": "mean rank"},
        "Validation MPR": {"val_mpr": "MPR"},
        "Learning rate": {"learning_rate": "learning rate"},
    }
    panels = {
        title: present
        for title, labels in wanted.items()
        if (present := {column: label for column, label in labels.items() if column in filled})
    }
    figure = PaperFigure(figsize=(2.7 * len(panels), 2.9), layout="constrained")
    for number, (title, labels) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), number, title=title, xlabel="epoch")
        _draw_curves(axes, filled, labels)
    return figure


def _draw_curves(axes: Axes, history: pd.DataFrame, labels: dict[str, str]) -> None:
    for number, column in enumerate(labels):
        colour, marker = LOOKS[number % len(LOOKS)]
        known = history.dropna(subset=column)
        every = 1 + len(known) // _MAX_MARKERS
        axes.plot(known["epoch"], known[column], color=colour, marker=marker, ms=3.5, markevery=every, lw=1.3)
    if len(labels) > 1 or _FRACTIONS.keys() & labels:
        names = [printable(label) for label in labels.values()]
        # Below the panel, where it cannot be taken for data.
        axes.legend(
            axes.lines,
            names,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.2),
            ncols=len(names) if sum(map(len, names)) <= _LEGEND_CHARACTERS else 2,
            columnspacing=0.8,
            handlelength=1.2,
            handletextpad=0.4,
        )
    first, last = history["epoch"].min(), history["epoch"].max()
    margin = max(0.5, 0.04 * (last - first))
    axes.set_xlim(first - margin, last + margin)
    axes.xaxis.set_major_locator(MaxNLocator(nbins=6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(nbins=6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter("{x:g}")
    quieten(axes)
