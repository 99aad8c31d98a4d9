"""Where in a photo its regions lie, as far as that is known."""

import logging
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from PIL import Image
from torch import Tensor

from dialoggraph.data.images.features import Features
from dialoggraph.errors import InputError
from dialoggraph.vision.extractor import load_preprocessing
from dialoggraph.vision.names import BackboneName
from dialoggraph.viz.report.content import Regions, rounded

Prepare = Callable[[Image.Image], Tensor]
Span = tuple[float, float]

# How far a ramp may bend through rounding and resampling, as a share of the photo's side.
_RAMP_TOLERANCE = 0.02

log = logging.getLogger(__name__)


class RegionPlaces:
    """Finds the places of the regions in a feature file. It downloads nothing that the file names."""

    def __init__(self, features: Features) -> None:
        self._features = features

    def locate(self, key: str, size: tuple[int, int]) -> Regions:
        """The regions of the image ``key``, whose photo has this width and height."""
        features = self._features
        if (boxes := features.boxes(key)) is not None:
            return Regions("The boxes come from the feature file.", rounded(boxes))
        if self._prepare is not None:
            count = features.read([key]).mask.shape[1]
            seen = seen_part(self._prepare, size)
            if seen is not None and math.isqrt(count) ** 2 == count:
                return _grid(math.isqrt(count), *seen, "The grid covers the part that the backbone saw.")
        elif features.grid_side is not None:
            return _grid(features.grid_side, (0, 1), (0, 1), "The grid covers the photo: the file records no crop.")
        return Regions("Their places in the photo are not known.")

    @cached_property
    def _prepare(self) -> Prepare | None:
        """The preprocessing of the backbone that made the features, if it is on this machine and gives a grid."""
        name = self._features.extractor
        try:
            if name is not None and BackboneName.parse(name).gives_regions:
                return load_preprocessing(name)
        except InputError as error:
            log.warning("The backbone's crop is unknown: %s", error)
        return None


def seen_part(prepare: Prepare, size: tuple[int, int]) -> tuple[Span, Span] | None:
    """The spans across and down a photo that its square input covers; None unless it is only scaled and cropped.

    Each library describes its crop in its own way, so this measures it, on ramps from black to white.
    """

    def prepared(brightness: np.ndarray) -> np.ndarray:
        grey = np.broadcast_to(np.rint(255 * brightness).astype(np.uint8), size[::-1])
        return prepare(Image.fromarray(grey.copy()).convert("RGB"))[0].float().numpy()

    black = prepared(np.zeros(1))
    white = prepared(np.ones(1))
    if black.shape[0] != black.shape[1] or (white <= black).any():
        return None
    across = _span((prepared(_centres(size[0])) - black) / (white - black))
    down = _span(((prepared(_centres(size[1])[:, None]) - black) / (white - black)).T)
    return None if across is None or down is None else (across, down)


def _centres(pixels: int) -> np.ndarray:
    return (np.arange(pixels) + 0.5) / pixels


def _span(ramps: np.ndarray) -> Span | None:
    """Where the one straight line that all rows follow starts and ends."""
    centres = _centres(ramps.shape[1])
    slope, start = np.polyfit(centres, ramps.mean(axis=0), 1)
    straight = np.abs(ramps - (start + slope * centres)).max() < _RAMP_TOLERANCE
    return (start, start + slope) if straight and slope > 0 else None


def _grid(side: int, across: Span, down: Span, note: str) -> Regions:
    x = np.linspace(*across, side + 1)
    y = np.linspace(*down, side + 1)
    row, column = np.divmod(np.arange(side**2), side)
    return Regions(note, rounded(np.column_stack([x[column], y[row], x[column + 1], y[row + 1]])), is_grid=True)
