"""The look that all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.font_manager import fontManager

INK = "#1f2428"
MUTED = "#5c656d"
BAND = "#f3f4f5"
GREEN = "#146c3a"
BLUE = "#1d5a9e"
ORANGE = "#c2570c"
PALE_ORANGE = "#fff1e2"
# Markers differ too, for print in black and white.
LOOKS = ((GREEN, "o"), (ORANGE, "s"), (BLUE, "^"), ("#8a4f9e", "D"), (MUTED, "v"), ("#b08900", "P"), (INK, "X"))

FONT = "DejaVu Sans"
FONT_SIZE = 9.0
SMALL_FONT_SIZE = 7.5
POINTS_PER_INCH = 72

# Beyond this many nodes, figures trade detail for legibility.
MANY_NODES = 25
FAINT_WEIGHT = 0.05

# Tried where installed, for scripts that matplotlib's own font lacks.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)

_SETTINGS: dict[str, Any] = {
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.parse_math": False,
    "text.hinting": "no_hinting",  # Hinting changes a text's width with the resolution.
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.labelsize": SMALL_FONT_SIZE,
    "axes.linewidth": 0.6,
    "axes.titlesize": FONT_SIZE,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelsize": SMALL_FONT_SIZE,
    "ytick.labelsize": SMALL_FONT_SIZE,
    "legend.fontsize": SMALL_FONT_SIZE,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3 fonts.
    "svg.fonttype": "none",
    "svg.hashsalt": "dialoggraph",
}


@contextmanager
def paper_style() -> Iterator[None]:
    """Stand in for the user's rcParams for the length of a block or a decorated function."""
    installed = set(fontManager.get_font_names())
    fonts = [FONT, *(name for name in _FALLBACK_FONTS if name in installed), "sans-serif"]
    with matplotlib.style.context(["default", {**_SETTINGS, "font.family": fonts}]):
        yield


def quieten(axes: Axes) -> None:
    """A faint grid behind the data, and no frame on the top and the right."""
    axes.grid(color=BAND, linewidth=0.8)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
