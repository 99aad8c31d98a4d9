"""What the report shows. Its script reads these records as JSON."""

from base64 import b64encode

import numpy as np
from msgspec import Struct, field
from PIL import Image

from dialoggraph.data.corpus import Task
from dialoggraph.models.structure import Node, Structure
from dialoggraph.viz.photo import small_jpeg
from dialoggraph.viz.style import FAINT_WEIGHT, MANY_NODES

PHOTO_PIXELS = 480


class Candidate(Struct):
    """One ranked candidate; ``rank`` counts from 1."""

    rank: int
    text: str
    probability: float
    is_truth: bool


class Edge(Struct, array_like=True):
    """An edge between two nodes. ``weights`` has one value for each EM step."""

    source: int
    target: int
    weights: list[float]


class Regions(Struct):
    """Where an image's regions lie.

    Attributes:
        note: says how their places are known.
        boxes: each region's left, top, right and bottom as fractions of the photo, if known.
        is_grid: whether the boxes are the cells of a grid.
    """

    note: str
    boxes: list[list[float]] | None = None
    is_grid: bool = False


class ReportRound(Struct):
    """Round ``number`` (from 1) has that many observed nodes, and then the query.

    Attributes:
        read_as: the question as the model rewrote it, if it did.
        cut: whether the model read only the start of the question.
        candidates: the best few and the truth, out of ``candidate_count``.
        built: whether the candidates were built, because the file has none.
        weights: ``[EM steps, number]``, the edges into the query. A model without edges has no steps.
        pairs: the edges between other pairs of nodes, if they were asked for.
        attention: the query's weight on each region.
    """

    number: int
    query: Node
    read_as: str | None
    cut: bool
    pronoun: bool
    candidates: list[Candidate]
    candidate_count: int
    built: bool
    weights: list[list[float]]
    pairs: list[Edge]
    attention: list[float]


class ReportDialog(Struct):
    """A dialog about the image with the id ``image``. ``cut`` lists the nodes that the model read only in part."""

    image: str
    nodes: list[Node]
    cut: list[int]
    rounds: list[ReportRound]
    photo: str | None = None
    regions: Regions = field(default_factory=lambda: Regions(""))


class Report(Struct):
    """A model's results on some of the ``total`` dialogs of the file called ``source``.

    Attributes:
        model: the model's name.
        facts: short phrases that tell it from others of that name.
        notes: sentences about what the report lacks, and why.
    """

    model: str
    facts: list[str]
    source: str
    total: int
    task: Task
    notes: list[str]
    dialogs: list[ReportDialog]


def rounded(values: np.ndarray) -> list:
    """Four decimals are more than the page shows, and keep it small."""
    return values.astype(float).round(4).tolist()


def other_pairs(structure: Structure) -> list[Edge]:
    """The edges that do not enter the query; of a long dialog, only those that are not faint at every step."""
    count = len(structure.nodes)
    kept = structure.weights.max(axis=0) >= (FAINT_WEIGHT if count > MANY_NODES else 0)
    kept[structure.query] = False
    targets, sources = np.nonzero(kept & ~np.eye(count, dtype=bool))
    return list(
        map(Edge, sources.tolist(), targets.tolist(), rounded(structure.weights[:, targets, sources].T), strict=True)
    )


def embedded(photo: Image.Image) -> str:
    """A data URL of a small JPEG."""
    return f"data:image/jpeg;base64,{b64encode(small_jpeg(photo, PHOTO_PIXELS)).decode()}"
