"""The photo, the dialog and the graph side by side."""

from matplotlib.figure import Figure

from dialoggraph.errors import InputError
from dialoggraph.models.structure import Structure
from dialoggraph.viz.figure import MARGIN, TITLE_HEIGHT, Box, PaperFigure
from dialoggraph.viz.heat_maps import HeatMaps
from dialoggraph.viz.panels.graph import arcs_width, draw_arcs, draw_ring, ring_size, thin_out
from dialoggraph.viz.panels.scale import KEY_WIDTH, add_key, edges_to_draw, key_height
from dialoggraph.viz.panels.transcript import TRANSCRIPT_WIDTH, Transcript
from dialoggraph.viz.photo import Photo, add_photo, photo_size, read_photo
from dialoggraph.viz.style import MUTED, SMALL_FONT_SIZE, paper_style

_GAP = 0.22
_NOTE_DROP = 0.1
_MAX_PHOTO_HEIGHT = 3.4


@paper_style()
def plot_structure(
    structure: Structure,
    image: Photo | None = None,
    *,
    step: int | None = None,
    heat_maps: bool = False,
    all_pairs: bool = False,
) -> Figure:
    """Draw a dialog and the edges that fed its predictions. Heavier edges are darker and wider, on a fixed scale.

    One round is a ring. The green edges enter the unobserved query, and the pale blue ones are those that each
    earlier round had when it was asked. A whole dialog has an arc from each line to each later round. Beyond 25
    nodes, edges below 0.05 are left out unless they enter the query, and the figure says so.

    Args:
        structure: what a model inferred.
        image: a path, a PIL image or a ``[height, width, 3]`` array (integers to 255, or floats to 1).
        step: the EM step to draw, counted from 0; by default the mean over the steps.
        heat_maps: add one heat map per EM step below.
        all_pairs: draw in grey what the link function gives all other pairs of nodes, in place of the earlier
            rounds' edges. These weights affect no prediction.
    """
    structure, bars = edges_to_draw(structure, all_pairs)
    graph_title = _graph_title(step, len(structure.weights))
    photo = None if image is None else read_photo(image)
    transcript = Transcript(structure)
    graph = structure.to_networkx(step)
    note = thin_out(graph, structure.query)

    top = MARGIN + TITLE_HEIGHT
    photo_box = Box(MARGIN, top, *((0, 0) if photo is None else photo_size(photo, _MAX_PHOTO_HEIGHT)))
    dialog_left = MARGIN if photo is None else photo_box.right + _GAP
    dialog_box = Box(dialog_left, top, TRANSCRIPT_WIDTH, transcript.height)
    if structure.query is None:
        graph_box = Box(dialog_box.right, top, arcs_width(len(structure.nodes)), transcript.height)
    else:
        graph_box = Box(dialog_box.right + _GAP, top, *ring_size(len(structure.nodes)))
    key_width = max(graph_box.width, KEY_WIDTH)
    key_box = Box(graph_box.left + (key_width - KEY_WIDTH) / 2, graph_box.bottom, KEY_WIDTH, key_height(bars))
    right = graph_box.left + key_width
    bottom = max(photo_box.bottom, dialog_box.bottom, key_box.bottom + (_NOTE_DROP if note else 0))
    maps = HeatMaps(structure, bars[-1].shades, max_width=right - MARGIN) if heat_maps else None

    figure = PaperFigure(figsize=(right + MARGIN, bottom + (MARGIN + maps.height if maps else 0) + MARGIN))
    if photo is not None:
        add_photo(figure, photo, photo_box)
    transcript.draw(figure.add_sheet(dialog_box, "dialog"), step)
    graph_axes = figure.add_sheet(graph_box, "graph")
    graph_axes.set_title(graph_title)
    if structure.query is None:
        draw_arcs(graph_axes, graph, transcript.node_levels)
    else:
        draw_ring(graph_axes, graph, structure.query, bars[-1].shades)
    add_key(figure, bars, key_box.left, key_box.top)
    if note:
        below_key = graph_box.height + key_box.height + _NOTE_DROP
        graph_axes.text(key_box.left - graph_box.left, below_key, note, size=SMALL_FONT_SIZE, color=MUTED)
    if maps:
        maps.add_to(figure, (MARGIN + right - maps.width) / 2, bottom + MARGIN)
    return figure


def _graph_title(step: int | None, steps: int) -> str:
    if step is None:
        return f"Structure, mean of {steps} EM steps" if steps > 1 else "Structure"
    if not -steps <= step < steps:
        raise InputError(f"`step` must be from 0 to {steps - 1}, not {step}")
    return f"Structure, EM step {step % steps + 1} of {steps}"
