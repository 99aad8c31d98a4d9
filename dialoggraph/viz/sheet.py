"""A search's best photos, uncropped and named, beside its dialog."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dialoggraph.data.images.decoding import open_image
from dialoggraph.errors import InputError
from dialoggraph.viz.figure import MARGIN, TITLE_HEIGHT, Box, PaperFigure
from dialoggraph.viz.style import BAND, BLUE, GREEN, INK, MUTED, ORANGE, SMALL_FONT_SIZE, paper_style
from dialoggraph.viz.text import wrap

if TYPE_CHECKING:
    from dialoggraph.game.photo_search import PhotoSearch

# Widths and heights, in inches.
_TEXT = 2.5
_WEIGHT = 0.75
_TILE = 2.0
_NAME = 0.36
_GAP = 0.12
_LINE = 0.15
_ROW_PADDING = 0.12

_TILE_PIXELS = 400
_Row = list[tuple[str, str]]


@paper_style()
def plot_sheet(search: PhotoSearch, top: int = 6) -> Figure:
    """Draw the best photos of a search, whole and with their names, and each turn of its dialog with its weight.

    Args:
        search: what `find` returned.
        top: how many photos to draw.
    """
    paths = search.top(top)
    rows = [_row(search.description or "(no description)", "")]
    rows += [_row(turn.question, "(don't know)" if turn.answer is None else turn.answer) for turn in search.turns]
    columns = max(2, math.ceil(math.sqrt(len(paths))))
    left = _TEXT + _WEIGHT + _GAP
    dialog_height = sum(len(row) * _LINE + _ROW_PADDING for row in rows)
    photos_height = math.ceil(len(paths) / columns) * (_TILE + _NAME)
    box = Box(MARGIN, MARGIN + TITLE_HEIGHT, left + columns * (_TILE + _GAP), max(dialog_height, photos_height))
    figure = PaperFigure(figsize=(box.right + MARGIN, box.bottom + MARGIN))
    axes = figure.add_sheet(box, "sheet")
    axes.text(0, -0.08, "Dialog", weight="bold")
    axes.text(_TEXT, -0.08, "Weight", weight="bold")
    fits = not search.nothing_fits
    heading = f"{'Best' if fits else 'Nothing fits well. Nearest'} of {len(search.scores):,} photos"
    axes.text(left, -0.08, heading, weight="bold", color=INK if fits else ORANGE)
    _draw_dialog(axes, rows, search.weights)
    for place, path in enumerate(paths):
        row, column = divmod(place, columns)
        tile = Box(left + column * (_TILE + _GAP), row * (_TILE + _NAME), _TILE, _TILE)
        _draw_photo(axes, tile, path, str(path.relative_to(search.index.folder)))
        badge = {"facecolor": "white", "linewidth": 0, "pad": 2}
        axes.text(tile.left + 0.06, tile.top + 0.06, str(place + 1), weight="bold", va="top", bbox=badge)
    axes.set(xlim=(0, box.width), ylim=(box.height, 0))
    return figure


def _row(said: str, answer: str) -> _Row:
    """Each line of text, with its colour."""
    parts = (said, INK), (answer, BLUE)
    return [(line, colour) for text, colour in parts if text.strip() for line in wrap(text, _TEXT - _GAP, 4)]


def _draw_dialog(axes: Axes, rows: list[_Row], weights: list[float]) -> None:
    top = 0.0
    for row, weight in zip(rows, weights, strict=True):
        axes.plot([0, _TEXT + _WEIGHT], [top, top], color=BAND, linewidth=0.8)
        first = top + (_ROW_PADDING + _LINE) / 2
        for number, (line, colour) in enumerate(row):
            axes.text(0, first + number * _LINE, line, color=colour, va="center")
        axes.text(_TEXT, first, f"{weight:.2f}", size=SMALL_FONT_SIZE, color=GREEN, va="center")
        axes.add_patch(Rectangle((_TEXT + 0.3, first - 0.05), weight * (_WEIGHT - 0.3), 0.09, color=GREEN, linewidth=0))
        top += len(row) * _LINE + _ROW_PADDING


def _draw_photo(axes: Axes, tile: Box, path: Path, name: str) -> None:
    axes.add_patch(Rectangle((tile.left, tile.top), tile.width, tile.height, color=BAND, linewidth=0, zorder=-1))
    for number, line in enumerate(wrap(name, tile.width, 2, SMALL_FONT_SIZE)):
        axes.text(tile.left, tile.bottom + 0.13 * (number + 1), line, size=SMALL_FONT_SIZE)
    centre = tile.left + tile.width / 2, tile.top + tile.height / 2
    try:
        photo = open_image(path, _TILE_PIXELS)
    except InputError:  # it was changed or deleted during the search
        axes.text(*centre, "cannot be read", color=MUTED, ha="center", va="center")
        return
    photo.thumbnail((_TILE_PIXELS, _TILE_PIXELS))
    half_width, half_height = (_TILE / 2 * side / max(photo.size) for side in photo.size)
    extent = centre[0] - half_width, centre[0] + half_width, centre[1] + half_height, centre[1] - half_height
    axes.imshow(photo, extent=extent, aspect="auto", interpolation="none")
