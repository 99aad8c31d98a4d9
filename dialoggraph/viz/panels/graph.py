"""The graph panel: a ring for one round, arcs beside the rows for a whole dialog.

Edges are drawn as collections, since a patch for each takes seconds in a long dialog.
"""

from typing import NamedTuple

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import Colormap
from matplotlib.patches import Circle
from matplotlib.path import Path

from dialoggraph.viz.panels.scale import GREENS, colours, line_widths
from dialoggraph.viz.style import (
    FAINT_WEIGHT,
    INK,
    MANY_NODES,
    MUTED,
    ORANGE,
    PALE_ORANGE,
    POINTS_PER_INCH,
    SMALL_FONT_SIZE,
)
from dialoggraph.viz.text import shorten, text_width

_NODE_RADIUS = 0.18
_QUERY_RADIUS = 0.24
_NOTE_HEIGHT = 0.17
_DOT_LEFT = 0.06


class _Edges(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def thin_out(graph: nx.DiGraph, query: int | None) -> str | None:
    """In a long dialog, remove the faint edges that would hide the rest, and return a note that says so."""
    if len(graph) <= MANY_NODES:
        return None
    edges = graph.edges(data="weight")
    faint = [(source, target) for source, target, weight in edges if weight < FAINT_WEIGHT and target != query]
    graph.remove_edges_from(faint)
    return f"{'arcs' if query is None else 'other edges'} below {FAINT_WEIGHT} are not drawn"


def ring_size(nodes: int) -> tuple[float, float]:
    """Width and height in inches, large enough that the nodes do not touch."""
    diameter = max(min(1.8 + 0.2 * nodes, 2.9), (nodes + 1) * 2.2 * _NODE_RADIUS / np.pi)
    side = diameter + 2 * _QUERY_RADIUS
    return side, side + _NOTE_HEIGHT


def arcs_width(nodes: int) -> float:
    """The width in inches of the panel for `draw_arcs`."""
    return max(2.9, 0.06 * nodes)


def draw_ring(axes: Axes, graph: nx.DiGraph, query: int, others: Colormap) -> None:
    """Draw the nodes clockwise, ending with the query at the bottom. Edges into other nodes get the ``others``."""
    centre = ring_size(len(graph))[0] / 2
    # Two half places beside the query stay empty, to make room for its larger circle.
    places = nx.circular_layout(range(2 * len(graph) + 2))
    turns = (np.arange(len(graph)) - query) % len(graph)
    x, y = np.array([places[2 * turn + 1 if turn else 0] for turn in turns], dtype=float).T
    positions = centre + (centre - _QUERY_RADIUS - 0.01) * np.column_stack([-y, x])
    radii = np.where(turns == 0, _QUERY_RADIUS, _NODE_RADIUS)

    widest = 4.5 if len(graph) <= MANY_NODES else 9.0
    bend = max(0.07, 0.5 / len(graph))
    _draw_arrows(axes, _edges(graph, False), positions, radii, others, widest=1.0, bend=bend, name="other edges")
    _draw_arrows(axes, _edges(graph, True), positions, radii, GREENS, widest=widest, bend=0, name="edges")
    for number, node in graph.nodes(data=True):
        _draw_node(axes, node["label"], positions[number], radii[number], node["observed"])
    below_query = 2 * centre + 0.04
    axes.text(centre, below_query, "unobserved", size=SMALL_FONT_SIZE, color=ORANGE, ha="center", va="top")


def draw_arcs(axes: Axes, graph: nx.DiGraph, levels: np.ndarray) -> None:
    """An arc joins each round to each earlier row; ``levels`` are the rows' distances from the top."""
    edges = _edges(graph, True)
    dots = np.column_stack([np.full_like(levels, _DOT_LEFT), levels])
    starts, ends = dots[edges.sources], dots[edges.targets]
    spans = np.abs(ends - starts)[:, 1]
    # A cubic curve reaches three quarters of the way to its control points.
    reach = min(0.9, (arcs_width(len(graph)) - 2 * _DOT_LEFT) / spans.max(initial=1)) / 0.75
    outward = np.outer(spans * reach, [1, 0])
    curves = np.stack([starts, starts + outward, ends + outward, ends], axis=1)
    _draw_curves(axes, curves, edges.weights, GREENS, line_widths(edges.weights, 3.0), "edges")
    axes.scatter(dots[:, 0], levels, s=30, facecolors="white", edgecolors=INK, linewidths=0.9, zorder=3)


def _edges(graph: nx.DiGraph, affect_answer: bool) -> _Edges:
    """Lightest first, so that the heaviest are drawn on top."""
    chosen = sorted(
        (edge["weight"], source, target)
        for source, target, edge in graph.edges(data=True)
        if edge["affects_answer"] == affect_answer and source != target
    )
    weights, sources, targets = np.reshape(chosen, (-1, 3)).T
    return _Edges(sources.astype(int), targets.astype(int), weights)


def _draw_arrows(
    axes: Axes,
    edges: _Edges,
    positions: np.ndarray,
    radii: np.ndarray,
    shades: Colormap,
    *,
    widest: float,
    bend: float,
    name: str,
) -> None:
    starts, ends = positions[edges.sources], positions[edges.targets]
    controls = (starts + ends) / 2 + bend * _perpendicular(ends - starts)
    arrival = (ends - controls) / np.linalg.norm(ends - controls, axis=1, keepdims=True)
    widths = line_widths(edges.weights, widest)
    head_lengths = (2.5 + 1.7 * widths[:, None]) / POINTS_PER_INCH
    tips = ends - arrival * (radii[edges.targets, None] + 0.015)
    necks = tips - arrival * head_lengths
    barbs = _perpendicular(arrival) * head_lengths * 0.42
    # The line runs a little into the head, so that no seam shows.
    curves = np.stack([starts, controls, necks + 0.2 * (tips - necks)], axis=1)
    lines = _draw_curves(axes, curves, edges.weights, shades, widths, name)
    heads = PolyCollection(
        list(np.stack([tips, necks + barbs, necks - barbs], axis=1)),
        facecolors=lines.get_edgecolor(),
        linewidths=0,
    )
    axes.add_collection(heads, autolim=False)


def _draw_curves(
    axes: Axes, curves: np.ndarray, weights: np.ndarray, shades: Colormap, widths: np.ndarray, name: str
) -> PathCollection:
    """``curves`` is ``[edges, 3 or 4, 2]``: the points of quadratic or cubic Bézier curves."""
    degree = curves.shape[1] - 1
    codes = [Path.MOVETO] + [Path.CURVE3 if degree == 2 else Path.CURVE4] * degree
    lines = PathCollection(
        [Path(points, codes) for points in curves],
        facecolors="none",
        edgecolors=colours(weights, shades),
        linewidths=widths,
        label=name,
    )
    axes.add_collection(lines, autolim=False)
    return lines


def _draw_node(axes: Axes, label: str, position: np.ndarray, radius: float, observed: bool) -> None:
    x, y = position
    circle = Circle((x, y), radius, facecolor="white", edgecolor=MUTED, linewidth=0.9, zorder=2, clip_on=False)
    if not observed:
        circle.set(facecolor=PALE_ORANGE, edgecolor=ORANGE, linewidth=1.4, linestyle=(0, (3, 1.5)))
    axes.add_artist(circle)
    room = 1.7 * radius
    label = shorten(label, room, size=6)
    size = SMALL_FONT_SIZE * room / max(room, text_width(label, SMALL_FONT_SIZE))
    axes.text(x, y, label, size=size, color=INK if observed else ORANGE, ha="center", va="center_baseline")


def _perpendicular(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, ::-1] * [1, -1]
