"""One heat map of the weights for each EM step."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dialoggraph.models.structure import Structure
from dialoggraph.viz.figure import MARGIN, TITLE_HEIGHT, Box, PaperFigure
from dialoggraph.viz.panels.scale import GREENS, KEY_WIDTH, add_key, edges_to_draw, key_height, weight_norm
from dialoggraph.viz.style import MANY_NODES, ORANGE, SMALL_FONT_SIZE, paper_style
from dialoggraph.viz.text import shorten

_LABELS_ROOM = 0.62
_LABEL_WIDTH = 0.42
_LABEL_PITCH = 0.125
_GAP = 0.16


@paper_style()
def plot_heat_maps(structure: Structure, *, all_pairs: bool = False) -> Figure:
    """Draw one heat map per EM step. The cell in row i and column j is the edge from node j into node i.

    Args:
        structure: what a model inferred.
        all_pairs: show the weights between all pairs of nodes, and not only those that fed a prediction.
    """
    structure, bars = edges_to_draw(structure, all_pairs)
    maps = HeatMaps(structure, bars[-1].shades, max_width=max(11.0, 0.16 * len(structure.nodes)))
    width = max(maps.width, _LABELS_ROOM + KEY_WIDTH + MARGIN)
    figure = PaperFigure(figsize=(width + 2 * MARGIN, maps.height + key_height(bars) + 2 * MARGIN))
    maps.add_to(figure, MARGIN, MARGIN)
    add_key(figure, bars, MARGIN + _LABELS_ROOM, MARGIN + maps.height)
    return figure


class HeatMaps:
    """A grid of heat maps in at most ``max_width`` inches, in several rows if one would be too small.

    The rows that do not belong to the query get the colours ``others``.
    """

    def __init__(self, structure: Structure, others: Colormap, max_width: float) -> None:
        self._structure = structure
        self._others = others
        steps, nodes, _ = structure.weights.shape
        room = max_width - _LABELS_ROOM + _GAP
        smallest = max(min(0.125 * nodes, 1.4), 1.0, 0.04 * nodes)
        largest = max(min(1.1 + 0.15 * nodes, 2.4), 0.05 * nodes)
        rows = math.ceil(steps / max(1, room // (smallest + _GAP)))
        self._columns = math.ceil(steps / rows)
        self._side = min(largest, room / self._columns - _GAP)
        self._row_height = TITLE_HEIGHT + self._side + _LABELS_ROOM
        self.width = _LABELS_ROOM + self._columns * (self._side + _GAP) - _GAP
        self.height = rows * self._row_height

    def add_to(self, figure: PaperFigure, left: float, top: float) -> None:
        """Draw the grid ``left`` and ``top`` inches from the figure's corner."""
        nodes = self._structure.nodes
        stride = math.ceil(len(nodes) * _LABEL_PITCH / self._side)
        # Counted back from the last node, so that the query has a label.
        ticks = range(len(nodes))[::-stride]
        labels = [shorten(nodes[tick].label, _LABEL_WIDTH, SMALL_FONT_SIZE) for tick in ticks]
        for step, weights in enumerate(self._structure.weights):
            row, column = divmod(step, self._columns)
            corner = (
                left + _LABELS_ROOM + column * (self._side + _GAP),
                top + TITLE_HEIGHT + row * self._row_height,
            )
            axes = figure.add_panel(Box(*corner, self._side, self._side), "heat map")
            _draw_cells(axes, weights, self._structure.query, self._others)
            axes.set_title(f"EM step {step + 1}", y=1)
            axes.tick_params(length=0, pad=3)
            axes.set_xticks(ticks, labels, rotation=90)
            axes.set_xlabel("from")
            if column == 0:
                axes.set_yticks(ticks, labels)
                axes.set_ylabel("into")
            else:
                axes.set_yticks([])


def _draw_cells(axes: Axes, weights: np.ndarray, query: int | None, others: Colormap) -> None:
    nodes = len(weights)
    borders = np.arange(nodes + 1) - 0.5
    affects_answer = np.array([[query in (None, target)] for target in range(nodes)])
    for shades, rows in ((GREENS, affects_answer), (others, ~affects_answer)):
        cells = np.ma.masked_where(~(rows & (weights > 0)), weights)
        axes.pcolormesh(borders, borders, cells, cmap=shades, norm=weight_norm(), rasterized=nodes > MANY_NODES)
    if query is not None:
        outline = Rectangle((-0.5, query - 0.5), nodes, 1, fill=False, edgecolor=ORANGE, linewidth=0.9)
        outline.set(clip_on=False, zorder=3)
        axes.add_artist(outline)
    axes.set(xlim=(borders[0], borders[-1]), ylim=(borders[-1], borders[0]))
