"""Figures that live outside pyplot, and writing them to files."""

import io
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

from dialoggraph.atomic import StrPath, write_bytes
from dialoggraph.errors import InputError
from dialoggraph.outputs import MARK, PLOT, check_output
from dialoggraph.viz.style import paper_style

MARGIN = 0.12
TITLE_HEIGHT = 0.26

# The mark tells our plots from a user's pictures. Without a date, the same figure gives the same bytes.
_METADATA_BY_SUFFIX: dict[str, dict[str, str | None]] = {
    ".png": {"Software": MARK},
    ".svg": {"Creator": MARK, "Date": None},
    ".pdf": {"Creator": MARK, "CreationDate": None},
}
FIGURE_SUFFIXES = tuple(_METADATA_BY_SUFFIX)


class Box(NamedTuple):
    """A rectangle in inches from the figure's top left corner."""

    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height


class PaperFigure(Figure):
    """A figure that keeps its style wherever it is drawn, and shows itself in a notebook."""

    def add_panel(self, box: Box, name: str) -> Axes:
        """Add axes that fill the box, with ``name`` as their label."""
        width, height = self.get_size_inches()
        bottom = height - box.bottom
        return self.add_axes((box.left / width, bottom / height, box.width / width, box.height / height), label=name)

    def add_sheet(self, box: Box, name: str) -> Axes:
        """A panel without a frame, whose coordinates are inches from its top left corner."""
        axes = self.add_panel(box, name)
        axes.set(xlim=(0, box.width), ylim=(box.height, 0), xticks=[], yticks=[])
        axes.set_axis_off()
        return axes

    def draw(self, renderer: RendererBase) -> None:
        # Ticks are made while drawing, from the rcParams of that moment.
        with paper_style():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        # IPython learns to show plain figures only once pyplot has loaded its inline backend.
        return figure_bytes(self, ".png", dpi=110)


def check_figure_path(path: StrPath) -> None:
    """Raise an `InputError` unless `save_figure` can write this type of file.

    Args:
        path: a file's name, which must end in .png, .svg or .pdf.
    """
    if Path(path).suffix.lower() not in _METADATA_BY_SUFFIX:
        raise InputError.at(path, None, f"a figure's name must end in one of {', '.join(_METADATA_BY_SUFFIX)}")


def save_figure(figure: Figure, path: StrPath, *, overwrite: bool = False) -> None:
    """Write a figure to a file. Text stays text in SVG, and PDF embeds TrueType fonts.

    Args:
        figure: any matplotlib figure.
        path: the file, whose suffix (.png, .svg or .pdf) gives the format. An earlier plot there is replaced.
        overwrite: also replace a file that dialoggraph did not draw, such as a photo.
    """
    check_figure_path(path)
    check_output(path, PLOT, overwrite=overwrite)
    write_bytes(path, figure_bytes(figure, Path(path).suffix.lower()))


def figure_bytes(figure: Figure, suffix: str, dpi: int | None = None) -> bytes:
    """The content of a .png, .svg or .pdf file of the figure."""
    content = io.BytesIO()
    with paper_style():
        figure.savefig(content, format=suffix[1:], dpi=dpi, metadata=_METADATA_BY_SUFFIX[suffix])
    return content.getvalue()
