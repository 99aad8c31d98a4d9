"""A table of models as dots with their intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from dialoggraph.errors import InputError
from dialoggraph.evaluation.labels import LABELS
from dialoggraph.evaluation.tables.formats import note
from dialoggraph.viz.figure import PaperFigure
from dialoggraph.viz.style import BLUE, GREEN, MUTED, SMALL_FONT_SIZE, paper_style, quieten
from dialoggraph.viz.text import shorten, wrap

if TYPE_CHECKING:
    from dialoggraph.evaluation.tables.table import Table

_WIDTH = 7.0
_NAME_WIDTH = 2.0


@paper_style()
def plot_table(table: Table, metric: str | None = None) -> Figure:
    """Draw each model's value of a metric, and its difference from the first model, with their intervals.

    Args:
        table: What `table` returned.
        metric: One of its metrics, such as "ndcg". By default it is the first.
    """
    metric = metric or table.frame.metric.iloc[0]
    rows = table.frame[table.frame.metric == metric]
    if rows.empty:
        raise InputError(f"the table has no {metric!r}; it has {', '.join(table.frame.metric.unique())}")
    figure = PaperFigure(figsize=(_WIDTH, 1.1 + 0.28 * len(rows)), layout="constrained")
    values, gaps = figure.subplots(1, 2, sharey=True)
    places = np.arange(len(rows))
    values.hlines(places, rows.low, rows.high, color=BLUE)
    values.plot(rows.value, places, "o", color=BLUE, ms=4.5)
    gaps.axvline(0, color=MUTED, linewidth=0.8)
    for place, row in enumerate(rows.itertuples()):
        colour = GREEN if row.real else MUTED
        gaps.plot([row.difference_low, row.difference_high], [place, place], color=colour)
        gaps.plot(row.difference, place, "o", color=colour, markerfacecolor=colour if row.real else "white", ms=4.5)
    names = [f"{shorten(row.model, _NAME_WIDTH)} ({row.seeds})" for row in rows.itertuples()]
    values.set(title=LABELS.get(metric, metric), yticks=places, yticklabels=names, ylim=(len(rows) - 0.5, -0.5))
    gaps.set_title("Less the first model's")
    for axes in values, gaps:
        quieten(axes)
        axes.locator_params("x", nbins=5)
    legend = note(table.frame, table.confidence).replace("Brackets", "Lines")
    legend = f"A name has its number of seeds. A filled green dot is a real difference. {legend}"
    figure.supxlabel("\n".join(wrap(legend, _WIDTH - 0.3, 3, SMALL_FONT_SIZE)), size=SMALL_FONT_SIZE, color=MUTED)
    return figure
