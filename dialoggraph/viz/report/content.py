"""What the report shows. Its script reads these records as JSON."""

from base64 import b64encode
from io import BytesIO

import numpy as np
from msgspec import Struct
from PIL import Image

from dialoggraph.data.corpus import Task
from dialoggraph.models.structure import Node, Structure
from dialoggraph.viz.style import FAINT_WEIGHT, MANY_NODES

PHOTO_PIXELS = 480


class Candidate(Struct):
    rank: int
    text: str
    probability: float
    is_truth: bool


class Edge(Struct, array_like=True):
    """``weights`` has one value for each EM step."""

    source: int
    target: int
    weights: list[float]


class Regions(Struct):
    """``boxes``: each region's left, top, right and bottom as fractions of the photo, if known. ``note`` says how."""

    note: str
    boxes: list[list[float]] | None = None
    is_grid: bool = False


class ReportRound(Struct):
    """Round ``number`` (from 1) has that many observed nodes, and then the query.

    ``candidates`` are the best few and the truth, out of ``candidate_count``.
    """

    number: int
    query: Node
    pronoun: bool
    candidates: list[Candidate]
    candidate_count: int
    built: bool
    edges: list[Edge]
    attention: list[float]


class ReportDialog(Struct):
    image: str
    photo: str | None
    regions: Regions
    nodes: list[Node]
    rounds: list[ReportRound]


class Report(Struct):
    """``dialogs`` are some of the ``total`` in the file called ``source``."""

    source: str
    total: int
    task: Task
    dialogs: list[ReportDialog]


def rounded(values: np.ndarray) -> list:
    """Four decimals are more than the page shows, and keep it small."""
    return values.astype(float).round(4).tolist()


def edges_of(structure: Structure) -> list[Edge]:
    """All edges into the query and, of a long dialog's other edges, those that are not faint at every step."""
    count = len(structure.nodes)
    kept = structure.weights.max(axis=0) >= (FAINT_WEIGHT if count > MANY_NODES else 0)
    kept[structure.query] = True
    targets, sources = np.nonzero(kept & ~np.eye(count, dtype=bool))
    return list(map(Edge, sources.tolist(), targets.tolist(), rounded(structure.weights[:, targets, sources].T)))


def embedded(photo: Image.Image) -> str:
    """A data URL of a small JPEG."""
    small, jpeg = photo.copy(), BytesIO()
    small.thumbnail((PHOTO_PIXELS, PHOTO_PIXELS))
    small.info = {}  # Pillow would carry a comment over
    small.save(jpeg, "JPEG", quality=82)
    return f"data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}"
