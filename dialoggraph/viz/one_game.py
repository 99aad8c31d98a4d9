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
from dialoggraph.data.images.photos import Photos, open_photos
from dialoggraph.models.guesser import Guess
from dialoggraph.viz.figure import MARGIN, TITLE_HEIGHT, Box, PaperFigure
from dialoggraph.viz.photo import Photo, read_photo
from dialoggraph.viz.style import BAND, BLUE, GREEN, MUTED, ORANGE, SMALL_FONT_SIZE, paper_style
from dialoggraph.viz.text import shorten, wrap

# Widths and heights, in inches.
_TEXT = 3.0
_WEIGHT = 0.8
_RANK = 0.55
_TILE_WIDTH = 0.84
_TILE_HEIGHT = 0.6
_GAP = 0.06

_TILE_PIXELS = (224, 160)
_MAX_ROWS = 21


@paper_style()
def plot_game(guess: Guess, images: StrPath | Mapping[Any, Photo] | Photos | None = None, top: int = 5) -> Figure:
    """Draw a row for the caption and for each round, with the best images after it. The target is framed.

    The graph guesser's rows also show each node's weight in the last guess. Of a dialog beyond 20 rounds, 20 evenly
    spaced ones are drawn.

    Args:
        guess: what a guesser's `guess` returned.
        images: a folder with the photos, or a mapping from id to photo. An image without one shows its id.
        top: how many images each row shows.
    """
    if isinstance(images, Mapping):
        images = {name: read_photo(photo) if isinstance(photo, np.ndarray) else photo for name, photo in images.items()}
    photos = None if images is None or images == {} else open_photos(images)

    @cache
    def tile(image_id: int | str) -> np.ndarray | str:
        photo = None if photos is None else photos.get(image_id)
        return str(image_id) if photo is None else np.asarray(ImageOps.fit(read_photo(photo), _TILE_PIXELS))

    dialog = guess.dialog
    ranks = guess.ranks
    top = min(top, len(guess.pool))
    target = None if ranks is None or dialog.image_id is None else guess.pool.row_of(dialog.image_id)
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
        for column, image_id in enumerate(guess.top(top, round_id)):
            place = Box(tiles_left + column * (_TILE_WIDTH + _GAP), upper, _TILE_WIDTH, _TILE_HEIGHT)
            _draw_tile(axes, place, tile(image_id), is_target=guess.pool.row_of(image_id) == target)
    axes.set(xlim=(0, box.width), ylim=(box.height, 0))
    return figure


def _draw_text(axes: Axes, middle: float, said: str, answer: str | None) -> None:
    width = _TEXT - 0.4
    height = 0.145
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
