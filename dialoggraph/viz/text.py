"""Fitting a user's text into a given width."""

import unicodedata
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from matplotlib.font_manager import FontProperties, findfont, get_font

from dialoggraph.viz.style import FONT, FONT_SIZE, POINTS_PER_INCH

_ELLIPSIS = "…"
_FALLBACK_GLYPH_EMS = 1.2


def printable(text: str) -> str:
    """One line, with a replacement mark for each character that fonts or XML cannot hold."""
    return "".join(
        "\ufffd" if unicodedata.category(character) in ("Cc", "Cs") or character in "\ufffe\uffff" else character
        for character in " ".join(text.split())
    )


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """The width in inches."""
    return sum(map(_ems, text)) * size / POINTS_PER_INCH


def wrap(text: str, width: float, max_lines: int, size: float = FONT_SIZE) -> list[str]:
    """Break at spaces where possible into lines of ``width`` inches; an ellipsis marks what is left out."""
    rest = printable(text)
    lines: list[str] = []
    while text_width(rest, size) > width:
        if len(lines) == max_lines - 1:
            end = _characters_within(rest, width - text_width(_ELLIPSIS, size), size)
            return [*lines, rest[:end].rstrip() + _ELLIPSIS]
        end = _characters_within(rest, width, size)
        space = rest.rfind(" ", 0, end + 1)
        end = space if space > 0 else end
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    return [*lines, rest]


def shorten(text: str, width: float, size: float = FONT_SIZE) -> str:
    """One line of at most ``width`` inches; an ellipsis marks what is left out."""
    return wrap(text, width, 1, size)[0]


def _characters_within(text: str, width: float, size: float) -> int:
    return bisect_right(list(accumulate(map(_ems, text))), width * POINTS_PER_INCH / size)


@lru_cache(maxsize=4096)
def _ems(character: str) -> float:
    font = get_font(findfont(FontProperties(family=[FONT], style="normal", weight="normal")))
    if not font.get_char_index(ord(character)):
        return _FALLBACK_GLYPH_EMS
    font.clear()
    font.set_size(POINTS_PER_INCH, POINTS_PER_INCH)
    return font.load_char(ord(character)).linearHoriAdvance / 2**16 / POINTS_PER_INCH
