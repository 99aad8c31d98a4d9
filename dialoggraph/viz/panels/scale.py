"""How a weight becomes a colour and a line width.

The scale is always 0 to 1, so figures can be compared and nearly uniform weights look uniform. It follows
the square root, because a row of ten weights that sum to 1 has most of them below 0.2.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, PowerNorm

from dialoggraph.models.structure import Structure
from dialoggraph.viz.figure import Box, PaperFigure
from dialoggraph.viz.style import MUTED, SMALL_FONT_SIZE

GREENS = LinearSegmentedColormap.from_list("affects", ["#f1f9ee", "#b5dfad", "#55b167", "#177a3d", "#003816"])
GREYS = LinearSegmentedColormap.from_list("aside", ["#fafafb", "#e2e3e7", "#b1b4bd", "#777b88", "#383b45"])
PALE_BLUES = LinearSegmentedColormap.from_list("earlier", ["#fdfeff", "#eef3f9", "#d0deee", "#b0c7e2", "#8fadd2"])

KEY_WIDTH = 2.7
_BAR_PITCH = 0.27
_BAR_HEIGHT = 0.09
_TICKS = (0, 0.02, 0.1, 0.25, 0.5, 0.75, 1)


class Shading(NamedTuple):
    """The colours of one kind of edge, and what the key says about it."""

    shades: Colormap
    meaning: str


INTO_ROUNDS = Shading(GREENS, "weight, from an earlier line into a later round")
INTO_QUERY = Shading(GREENS, "edges into the query: affect the prediction")
EARLIER = Shading(PALE_BLUES, "edges of earlier rounds, when they were asked")
OTHER_PAIRS = Shading(GREYS, "other pairs: affect no prediction")


def edges_to_draw(structure: Structure, all_pairs: bool) -> tuple[Structure, list[Shading]]:
    """The structure with the weights to draw, and the shading of the query's edges and of any others."""
    if structure.query is None:
        return structure, [INTO_ROUNDS]
    shown = structure if all_pairs else replace(structure, weights=structure.used_weights)
    if not np.delete(shown.weights, structure.query, axis=1).any():
        return shown, [INTO_QUERY]
    return shown, [INTO_QUERY, OTHER_PAIRS if all_pairs else EARLIER]


def weight_norm() -> PowerNorm:
    """The map from a weight to its place on a colour bar."""
    return PowerNorm(0.5, vmin=0, vmax=1)


def colours(weights: np.ndarray, shades: Colormap = GREENS) -> np.ndarray:
    """The ``[E, 4]`` RGBA colours of ``[E]`` weights."""
    return shades(weight_norm()(weights))


def line_widths(weights: np.ndarray, widest: float) -> np.ndarray:
    """The ``[E]`` line widths in points; a weight of 1 is about ``widest``."""
    return 0.2 + widest * np.sqrt(weights)


def key_height(bars: list[Shading]) -> float:
    """The height in inches that `add_key` needs."""
    return 0.18 + _BAR_PITCH * len(bars)


def add_key(figure: PaperFigure, bars: list[Shading], left: float, top: float) -> None:
    """Draw a colour bar for each kind of edge, ``left`` and ``top`` inches from the figure's corner."""
    for number, (shades, meaning) in enumerate(bars):
        axes = figure.add_panel(Box(left, top + 0.17 + _BAR_PITCH * number, KEY_WIDTH, _BAR_HEIGHT), "colour bar")
        bar = figure.colorbar(ScalarMappable(weight_norm(), shades), axes, orientation="horizontal")
        ticks = _TICKS if number == len(bars) - 1 else ()
        bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])
        axes.tick_params(length=2, width=0.6, pad=2)
        axes.text(0, 1.4, meaning, transform=axes.transAxes, size=SMALL_FONT_SIZE, color=MUTED)
