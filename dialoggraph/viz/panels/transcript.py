"""The dialog panel: one row of text for each node, and the prediction."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from dialoggraph.models.structure import Node, Structure, rewriting
from dialoggraph.viz.panels.scale import colours
from dialoggraph.viz.style import BAND, BLUE, GREEN, INK, MANY_NODES, MUTED, ORANGE, PALE_ORANGE, SMALL_FONT_SIZE
from dialoggraph.viz.text import shorten, text_width, wrap

TRANSCRIPT_WIDTH = 3.9
_TEXT_LEFT = 0.55
_WEIGHT_WIDTH = 0.42
_PADDING = 0.06
_LINE_HEIGHT = 0.15
_ANSWER_GAP = 0.09
_DARK_WEIGHT = 0.35


class _Run(NamedTuple):
    """Text of one colour on one line of a row."""

    line: int
    indent: float
    text: str
    colour: str


class _Row(NamedTuple):
    label: str
    runs: list[_Run]
    unobserved: bool


class Transcript:
    """A structure's rows. They are laid out before the figure exists, because its height follows from the text."""

    def __init__(self, structure: Structure) -> None:
        self._structure = structure
        width = TRANSCRIPT_WIDTH - _TEXT_LEFT - _PADDING - (0 if structure.query is None else _WEIGHT_WIDTH)
        many = len(structure.nodes) > MANY_NODES
        self._rows = [
            _Row(node.label, _runs(node, width, 2 if many and number else 4), number == structure.query)
            for number, node in enumerate(structure.nodes)
        ]
        if structure.query is not None and (read_as := rewriting(structure.nodes[-1].text, structure.read_as)):
            self._rows.append(_Row("", _stacked(wrap(f"Read as: {read_as}", width, 4), GREEN), True))
        if structure.prediction is not None:
            lines = wrap(f"Prediction: {structure.prediction}", width, 4)
            self._rows.append(_Row("", _stacked(lines, ORANGE), structure.query is not None))
        padding = 0.06 if many else 0.13
        heights = [(row.runs[-1].line + 1) * _LINE_HEIGHT + padding for row in self._rows]
        self._borders = np.cumsum([0, *heights])
        self._middles = (self._borders[:-1] + self._borders[1:]) / 2

    @property
    def height(self) -> float:
        """The height of all rows in inches."""
        return float(self._borders[-1])

    @property
    def node_levels(self) -> np.ndarray:
        """Inches from the top to the middle of each node's row."""
        return self._middles[: len(self._structure.nodes)]

    def draw(self, axes: Axes, step: int | None) -> None:
        """Draw the rows, with the weights into the query at an EM step or, with ``None``, their mean."""
        axes.set_title("Dialog")
        bands = [
            PALE_ORANGE if row.unobserved else ("white" if number % 2 else BAND)
            for number, row in enumerate(self._rows)
        ]
        self._fill(axes, np.arange(len(self._rows)), 0, bands)
        for row, middle in zip(self._rows, self._middles, strict=True):
            label = shorten(row.label, _TEXT_LEFT - 2 * _PADDING, SMALL_FONT_SIZE)
            colour = ORANGE if row.unobserved else MUTED
            first_baseline = middle - row.runs[-1].line * _LINE_HEIGHT / 2 + 0.04
            axes.text(_PADDING, first_baseline, label, size=SMALL_FONT_SIZE, weight="bold", color=colour)
            for run in row.runs:
                baseline = first_baseline + run.line * _LINE_HEIGHT
                axes.text(_TEXT_LEFT + run.indent, baseline, run.text, color=run.colour)
        if self._structure.query is not None:
            self._draw_weights(axes, self._structure.matrix(step)[self._structure.query])

    def _draw_weights(self, axes: Axes, weights: np.ndarray) -> None:
        sources = np.flatnonzero(np.arange(len(weights)) != self._structure.query)
        left = TRANSCRIPT_WIDTH - _WEIGHT_WIDTH
        self._fill(axes, sources, left, colours(weights[sources]))
        centre = left + _WEIGHT_WIDTH / 2
        axes.text(centre, -0.08, "weight", size=SMALL_FONT_SIZE, color=MUTED, ha="center")
        digits = 3 if len(weights) > MANY_NODES else 2
        for weight, middle in zip(weights[sources], self._middles[sources], strict=True):
            colour = "white" if weight > _DARK_WEIGHT else INK
            text = f"{weight:.{digits}f}"
            axes.text(centre, middle, text, size=SMALL_FONT_SIZE, color=colour, ha="center", va="center_baseline")

    def _fill(self, axes: Axes, rows: np.ndarray, left: float, fills: np.ndarray | list[str]) -> None:
        cells = [
            [(left, top), (TRANSCRIPT_WIDTH, top), (TRANSCRIPT_WIDTH, bottom), (left, bottom)]
            for top, bottom in zip(self._borders[rows], self._borders[rows + 1], strict=True)
        ]
        axes.add_collection(PolyCollection(cells, facecolors=fills, linewidths=0))


def _runs(node: Node, width: float, max_lines: int) -> list[_Run]:
    """The answer follows its question on the same line if it fits there, and else starts a new one."""
    if node.answer is None and not node.text.strip():
        return _stacked(["(no caption)" if node.label == "C" else ""], MUTED)
    if node.answer is None:
        return _stacked(wrap(node.text, width, max_lines), INK)
    question = wrap(node.text, width, max_lines // 2)
    answer = wrap(node.answer, width, max_lines // 2)
    indent = text_width(question[-1]) + _ANSWER_GAP
    if len(answer) == 1 and indent + text_width(answer[0]) <= width:
        return [*_stacked(question, INK), _Run(len(question) - 1, indent, answer[0], BLUE)]
    return _stacked(question, INK) + _stacked(answer, BLUE, first_line=len(question))


def _stacked(lines: list[str], colour: str, first_line: int = 0) -> list[_Run]:
    return [_Run(number, 0, line, colour) for number, line in enumerate(lines, first_line)]
