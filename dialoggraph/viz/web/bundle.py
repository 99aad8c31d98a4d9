"""Putting a page's template, styles, scripts and data into one file."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from importlib.resources import files
from string import Template

import msgspec

from dialoggraph.viz.style import FAINT_WEIGHT, MANY_NODES


def bundle(package: str, name: str, scripts: Sequence[str], data: object, may_request: str = "") -> str:
    """A whole page. Its policy lets only its own script and style run, and forbids every other request.

    Args:
        package: where the page's own files are.
        name: the stem of its template (.html) and of its style sheet (.css).
        scripts: its scripts, which follow the shared ones.
        data: what the scripts know as ``data``.
        may_request: the source, in a policy's terms, from which the page may fetch data and images.
    """
    style = _read(__package__, "base.css") + _read(package, f"{name}.css")
    script = _read(__package__, "elements.js", "graph.js") + _read(package, *scripts)
    policy = [
        "default-src 'none'",
        f"img-src data: {may_request}",
        f"connect-src {may_request}",
        f"style-src {_hash(style)}",
        f"script-src {_hash(script)}",
        "base-uri 'none'",
        "form-action 'none'",
    ]
    content = {"data": data, "limits": {"manyNodes": MANY_NODES, "faintWeight": FAINT_WEIGHT}}
    return Template(_read(__package__, "frame.html")).substitute(
        policy="; ".join(policy),
        name=name,
        style=style,
        body=_read(package, f"{name}.html"),
        # With no "<" in it, no text can end the element that holds the data.
        data=msgspec.json.encode(content).decode().replace("<", r"\u003c"),
        script=script,
    )


def _read(package: str, *names: str) -> str:
    return "".join(files(package).joinpath(name).read_text(encoding="utf-8") for name in names)


def _hash(inline: str) -> str:
    return f"'sha256-{b64encode(sha256(inline.encode()).digest()).decode()}'"
