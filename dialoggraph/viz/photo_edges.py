"""Lines of text, photos, and the weighted edges between them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path
from numpy.typing import ArrayLike

from dialoggraph.errors import InputError
from dialoggraph.viz.figure import MARGIN, TITLE_HEIGHT, Box, PaperFigure
from dialoggraph.viz.photo import Photo, read_photo
from dialoggraph.viz.style import BAND, FAINT_WEIGHT, LOOKS, SMALL_FONT_SIZE, paper_style
from dialoggraph.viz.text import shorten, wrap

# Widths and heights, in inches.
_TEXT = 3.4
_EDGES = 1.6
_PHOTO = 1.6
_LABEL = 0.3
_LINE = 0.15
_PADDING = 0.12


@paper_style()
def plot_photo_edges(
    lines: Sequence[str], photos: Sequence[Photo], weights: ArrayLike, labels: Sequence[str] | None = None
) -> Figure:
    """Draw a chat on the left and photos on the right, joined by edges that are as thick as their weights.

    Args:
        lines: The L lines of the chat.
        photos: P photos, as paths, PIL images or arrays.
        weights: ``[P, L]``, from 0 to 1. Edges below 0.05 are left out.
        labels: What to write under each photo.
    """
    matrix = np.asarray(weights, float)
    if matrix.shape != (len(photos), len(lines)) or not matrix.size:
        raise InputError(f"`weights` must be [{len(photos)}, {len(lines)}] and not empty, not {list(matrix.shape)}")
    rows = [wrap(line, _TEXT - _PADDING, 4) for line in lines]
    heights = np.array([len(row) * _LINE + _PADDING for row in rows])
    height = max(heights.sum(), len(photos) * (_PHOTO + _LABEL))
    middles = (heights.cumsum() - heights / 2) * height / heights.sum()
    box = Box(MARGIN, MARGIN + TITLE_HEIGHT, _TEXT + _EDGES + _PHOTO, height)
    figure = PaperFigure(figsize=(box.right + MARGIN, box.bottom + MARGIN))
    axes = figure.add_sheet(box, "edges")
    for left, title in (0, "Chat"), (_TEXT + _PADDING, "Edges"), (_TEXT + _EDGES, "Photos"):
        axes.text(left, -0.08, title, weight="bold")
    for row, middle, own in zip(rows, middles, heights - 0.04, strict=True):
        axes.add_patch(Rectangle((0, middle - own / 2), _TEXT, own, color=BAND, linewidth=0))
        axes.text(_PADDING / 2, middle, "\n".join(row), va="center")
    for number, (photo, label) in enumerate(zip(photos, labels or [""] * len(photos), strict=True)):
        colour = LOOKS[number % len(LOOKS)][0]
        image = read_photo(photo)
        left, centre = _TEXT + _EDGES, (number + 0.5) * height / len(photos) - _LABEL / 2
        width, tall = (_PHOTO * side / max(image.size) for side in image.size)
        axes.imshow(image, extent=(left, left + width, centre + tall / 2, centre - tall / 2), aspect="auto")
        axes.text(
            left, centre + tall / 2 + 0.14, shorten(label, _PHOTO, SMALL_FONT_SIZE), color=colour, size=SMALL_FONT_SIZE
        )
        for middle, weight in zip(middles, matrix[number], strict=True):
            if weight >= FAINT_WEIGHT:
                bend = _TEXT + _EDGES / 2
                points = [(_TEXT, middle), (bend, middle), (bend, centre), (left, centre)]
                curve = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
                axes.add_patch(PathPatch(curve, fill=False, color=colour, linewidth=0.3 + 6 * weight, alpha=0.8))
    axes.set(xlim=(0, box.width), ylim=(box.height, 0))
    return figure
