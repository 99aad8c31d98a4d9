"""Filling the page's template."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

import msgspec
import numpy as np
from matplotlib.colors import Colormap, to_hex

from dialoggraph.viz import style
from dialoggraph.viz.report.content import Report
from dialoggraph.viz.scale import GREENS, GREYS, weight_norm
from dialoggraph.viz.style import FAINT_WEIGHT

_SCRIPTS = ("drawing.js", "graph.js", "regions.js", "tables.js", "navigation.js")
_COLOURS = ("INK", "MUTED", "BAND", "GREEN", "BLUE", "ORANGE", "PALE_ORANGE")


def render_report(report: Report) -> str:
    """The whole page. Its policy lets only its own script and style run, and forbids every request."""
    palette = "".join(f"--{name.lower().replace('_', '-')}: {getattr(style, name)};" for name in _COLOURS)
    css = f":root {{{palette}}}\n{_read('report.css')}"
    script = "\n".join(map(_read, _SCRIPTS))
    scale = {
        "greens": _shades(GREENS),
        "greys": _shades(GREYS),
        "gamma": weight_norm().gamma,
        "manyNodes": style.MANY_NODES,
        "faintWeight": FAINT_WEIGHT,
    }
    # With no "<" in it, no text can end the element that holds the data.
    data = msgspec.json.encode({"report": report, "scale": scale}).decode().replace("<", r"\u003c")
    return Template(_read("report.html")).substitute(
        style=css, style_hash=_hash(css), script=script, script_hash=_hash(script), data=data
    )


def _read(name: str) -> str:
    return files("dialoggraph.viz.report").joinpath(name).read_text(encoding="utf-8")


def _shades(colours: Colormap) -> list[str]:
    return [to_hex(colour) for colour in colours(np.arange(colours.N))]


def _hash(inline: str) -> str:
    return f"sha256-{b64encode(sha256(inline.encode()).digest()).decode()}"
