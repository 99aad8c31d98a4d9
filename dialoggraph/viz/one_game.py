"""One game: what was said, and the top images after each round."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import ImageOps

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.image_ids import find_images, image_key
from dialoggraph.models.guesser import Guess
from dialoggraph.viz.figure import MARGIN, TITLE_HEIGHT, Box, PaperFigure
from dialoggraph.viz.photo import Photo, read_photo
from dialoggraph.viz.style import BAND, BLUE, GREEN, MUTED, ORANGE, SMALL_FONT_SIZE, paper_style
from dialoggraph.viz.text import shorten, wrap

_TEXT, _WEIGHT, _RANK, _TILE_WIDTH, _TILE_HEIGHT, _GAP = 3.0, 0.8, 0.55, 0.84, 0.6, 0.06
_TILE_PIXELS = (224, 160)
_MAX_ROWS = 21


@paper_style()
def plot_game(guess: Guess, images: StrPath | Mapping[Any, Photo] | None = None, top: int = 5) -> Figure:
    """A row for the caption and for each round, with the ``top`` images after it. The target is framed.

    The graph guesser's rows also show each node's weight in the last guess. Of a dialog beyond 20 rounds, 20 evenly
    spaced ones are drawn.

    Args:
        images: a folder with the photos, or a mapping from id to photo. An image without one shows its id.
    """
    photos = (
        {image_key(name): photo for name, photo in images.items()}
        if isinstance(images, Mapping)
        else {}
        if images is None
        else find_images(images)
    )
    tile = cache(lambda key: np.asarray(ImageOps.fit(read_photo(photos[key]), _TILE_PIXELS)))
    dialog, ranks, top = guess.dialog, guess.ranks, min(top, len(guess.pool))
    target = None if ranks is None or dialog.image_id is None else image_key(dialog.image_id)
    weights = None if guess.structure is None else guess.structure.matrix()[-1]
    rounds = np.unique(np.linspace(0, len(dialog.history), _MAX_ROWS).round().astype(int)).tolist()
    rank_left = _TEXT + _WEIGHT * (weights is not None)
    tiles_left = rank_left + _RANK * (ranks is not None)
    box = Box(
        MARGIN, MARGIN + TITLE_HEIGHT, tiles_left + top * (_TILE_WIDTH + _GAP), len(rounds) * (_TILE_HEIGHT + _GAP)
    )
    figure = PaperFigure(figsize=(box.right + MARGIN, box.bottom + MARGIN))
    axes = figure.add_sheet(box, "game")
    titles = {
        "Dialog": 0,
        "Weight": _TEXT if weights is not None else None,
        "Rank": rank_left if ranks is not None else None,
    }
    for title, left in (titles | {f"Nearest of {len(guess.pool):,} images": tiles_left}).items():
        if left is not None:
            axes.text(left, -0.08, title, weight="bold")

    for row, round_id in enumerate(rounds):
        upper = row * (_TILE_HEIGHT + _GAP)
        middle = upper + _TILE_HEIGHT / 2
        axes.axhline(upper - _GAP / 2, color=BAND, linewidth=0.8)
        axes.text(0, middle, str(round_id or "C"), color=MUTED, va="center", size=SMALL_FONT_SIZE)
        _draw_text(axes, middle, *(dialog.history[round_id - 1] if round_id else (dialog.caption, None)))
        if weights is not None:
            axes.add_patch(
                Rectangle((_TEXT, middle + 0.03), weights[round_id] * (_WEIGHT - 0.1), 0.09, color=GREEN, lw=0)
            )
            axes.text(_TEXT, middle - 0.02, f"{weights[round_id]:.2f}", size=SMALL_FONT_SIZE, color=GREEN)
        if ranks is not None:
            axes.text(rank_left, middle, str(ranks[round_id]), va="center", color=ORANGE, weight="bold")
        for column, key in enumerate(map(image_key, guess.top(top, round_id))):
            place = Box(tiles_left + column * (_TILE_WIDTH + _GAP), upper, _TILE_WIDTH, _TILE_HEIGHT)
            _draw_tile(axes, place, tile(key) if key in photos else key, is_target=key == target)
    axes.set(xlim=(0, box.width), ylim=(box.height, 0))
    return figure


def _draw_text(axes: Axes, middle: float, said: str, answer: str | None) -> None:
    width, height = _TEXT - 0.4, 0.145
    lines = [(line, None) for line in wrap(said, width, 4 if answer is None else 2)]
    coloured = lines + [(line, BLUE) for line in ([] if answer is None else wrap(answer, width, 2))]
    for number, (line, colour) in enumerate(coloured):
        axes.text(0.28, middle + (number - (len(coloured) - 1) / 2) * height, line, color=colour, va="center")


def _draw_tile(axes: Axes, box: Box, content: np.ndarray | str, is_target: bool) -> None:
    corner = (box.left, box.top), box.width, box.height
    if isinstance(content, str):
        axes.add_patch(Rectangle(*corner, color=BAND, linewidth=0))
        label = shorten(content, box.width - 0.06, SMALL_FONT_SIZE)
        centre = box.left + box.width / 2, box.top + box.height / 2
        axes.text(*centre, label, size=SMALL_FONT_SIZE, color=MUTED, ha="center", va="center")
    else:
        axes.imshow(content, extent=(box.left, box.right, box.bottom, box.top), aspect="auto")
    if is_target:
        axes.add_patch(Rectangle(*corner, fill=False, edgecolor=ORANGE, linewidth=2.5, clip_on=False))
