"""How a weight becomes a colour and a line width.

The scale is always 0 to 1, so figures can be compared and nearly uniform weights look uniform. It follows
the square root, because a row of ten weights that sum to 1 has most of them below 0.2.
"""

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, PowerNorm

from dialoggraph.models.structure import Structure
from dialoggraph.viz.figure import Box, PaperFigure
from dialoggraph.viz.style import MUTED, SMALL_FONT_SIZE

GREENS = LinearSegmentedColormap.from_list("affects", ["#f1f9ee", "#b5dfad", "#55b167", "#177a3d", "#003816"])
GREYS = LinearSegmentedColormap.from_list("aside", ["#fafafb", "#e2e3e7", "#b1b4bd", "#777b88", "#383b45"])

KEY_WIDTH = 2.7
_BAR_PITCH = 0.27
_BAR_HEIGHT = 0.09
_TICKS = (0, 0.02, 0.1, 0.25, 0.5, 0.75, 1)


def weight_norm() -> PowerNorm:
    return PowerNorm(0.5, vmin=0, vmax=1)


def colours(weights: np.ndarray, shades: Colormap = GREENS) -> np.ndarray:
    return shades(weight_norm()(weights))


def line_widths(weights: np.ndarray, widest: float) -> np.ndarray:
    return 0.2 + widest * np.sqrt(weights)


def key_height(structure: Structure) -> float:
    return 0.18 + _BAR_PITCH * len(_bars(structure))


def add_key(figure: PaperFigure, structure: Structure, left: float, top: float) -> None:
    """The colour bar; for one round, a second bar for the edges that do not enter the query."""
    bars = _bars(structure)
    for number, (shades, meaning) in enumerate(bars):
        axes = figure.add_panel(Box(left, top + 0.17 + _BAR_PITCH * number, KEY_WIDTH, _BAR_HEIGHT), "colour bar")
        bar = figure.colorbar(ScalarMappable(weight_norm(), shades), axes, orientation="horizontal")
        ticks = _TICKS if number == len(bars) - 1 else ()
        bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])
        axes.tick_params(length=2, width=0.6, pad=2)
        axes.text(0, 1.4, meaning, transform=axes.transAxes, size=SMALL_FONT_SIZE, color=MUTED)


def _bars(structure: Structure) -> list[tuple[Colormap, str]]:
    if structure.query is None:
        return [(GREENS, "weight, from an earlier line into a later round")]
    return [(GREENS, "edges into the query: affect the prediction"), (GREYS, "other edges: do not affect it")]
