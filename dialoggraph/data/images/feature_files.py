"""Every layout of feature file, read row by row."""

import math
import os
from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.array_files import Arrays, open_arrays, reporting_damage
from dialoggraph.data.images.feature_layouts import PREPROCESSED_DIALOGS, Layout, find_layout, holds_dialogs
from dialoggraph.data.images.features import FeatureArrays, Features
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.images.row_ids import RowIds, column, ids_in, read_row_ids
from dialoggraph.data.ragged import pointers
from dialoggraph.errors import InputError

MAX_IMAGES = 10**7
MAX_VALUES_PER_IMAGE = 2**23
SAMPLED_IMAGES = 64
# How far a box may reach past the photo's edge, as a share of its side.
_BOX_OVERHANG = 0.02
_NEEDS_IDS = "give a list of ids, or the params JSON, as `feature_ids`"

FeatureSource = Features | StrPath | Mapping[ImageId, Any]


def open_features(source: FeatureSource, ids: RowIds | None = None) -> Features:
    """Open image features. A file's rows are read only when they are needed.

    Args:
        source: An HDF5, .npy or .npz file, or a mapping from id to a vector ``[C]`` or regions ``[R, C]``.
        ids: For a file without ids, those of its rows: a sequence, a params JSON, or a file with a list.
    """
    if isinstance(source, Features):
        return source
    if isinstance(source, Mapping):
        return FeatureArrays(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"`features` must be a file or a mapping from id to array, not {type(source).__name__}")
    return FeatureFile(source, ids)


def feature_facts(path: StrPath, ids: RowIds | None = None) -> dict[str, Any]:
    """Return what `inspect` says about an HDF5 or NumPy file. Up to 64 images are read."""
    arrays, _ = open_arrays(path)
    with reporting_damage(path):
        datasets = {name: f"{array.dtype} {array.shape}" for name, array in arrays.items()}
    if holds_dialogs(arrays):
        return {"kind": "preprocessed dialogs", "datasets": datasets, "advice": PREPROCESSED_DIALOGS}
    layout = find_layout(arrays, path)
    container = "HDF5" if isinstance(next(iter(arrays.values())), h5py.Dataset) else "NumPy"
    facts = {"kind": "image features", "format": container, "layout": layout.description, "datasets": datasets}
    if ids is None and layout.own_ids is None:
        return facts | {"ids": "by position: give a list of ids, or the params JSON, as --feature-ids"}
    store = FeatureFile(path, ids)
    sample = list(store.keys())[:: math.ceil(len(store) / SAMPLED_IMAGES)]
    empty = sum(not store.unit_regions([key])[1].any() for key in sample)
    return facts | {
        "images": len(store),
        "regions": store.regions,
        "width": store.width,
        "extractor": store.extractor or "unknown",
        "images_checked_for_nan": len(sample),
        "checked_images_with_only_zeros": empty,
    }


class FeatureFile(Features):
    """A feature file in any `Layout`. The arguments are those of `open_features`.

    Attributes:
        regions: The largest number of regions that an image has.
    """

    def __init__(self, path: StrPath, ids: RowIds | None = None) -> None:
        self.source = os.fspath(path)
        self._opened: tuple[int, Arrays] | None = None
        arrays, attributes = open_arrays(path)
        with reporting_damage(path):
            layout = find_layout(arrays, path)
            ids_of = self._ids_by_table(arrays, layout, ids)
            super().__init__((name for listed in ids_of.values() for name in listed), self.source)
            self._names = list(ids_of)
            self._starts = pointers([len(listed) for listed in ids_of.values()])
            self._spans: np.ndarray | None = None
            if layout.is_ragged:
                shapes = {self._ragged_shape(arrays)}
            else:
                shapes = {self._image_shape(arrays, name, len(listed)) for name, listed in ids_of.items()}
            if len(shapes) > 1:
                raise self._error(", ".join(ids_of), "these datasets hold images of different shapes")
            ((self.regions, self.width, self._channels_first),) = shapes
            if (values := self.regions * self.width) > MAX_VALUES_PER_IMAGE:
                raise self._error(
                    self._names[0], f"an image has {values:,} values; the limit is {MAX_VALUES_PER_IMAGE:,}"
                )
            self.grid_side = math.isqrt(self.regions) if arrays[self._names[0]].ndim == 4 else None
            self._counts = self._box_counts(arrays) if "num_boxes" in arrays else None
            extractor = attributes.get("extractor", "")
            self.extractor = (extractor.decode() if isinstance(extractor, bytes) else str(extractor)) or None

    def boxes(self, key: ImageId) -> np.ndarray | None:
        """As `Features.boxes`, from the array ``boxes``. Pixels need ``image_w`` and ``image_h`` as well."""
        row = self._row(key)
        arrays = self._arrays()

        def holds_numbers(name: str, *shape: int) -> bool:
            return name in arrays and arrays[name].shape == (len(self), *shape) and arrays[name].dtype.kind in "fiu"

        with reporting_damage(self.source, f"boxes, image {key}"):
            if not holds_numbers("boxes", self.regions, 4):
                return None
            boxes = self._unpadded(arrays["boxes"][row], row).astype(float)
            sides = ("image_w", "image_h")
            if (boxes > _BOX_OVERHANG + 1).any() and all(map(holds_numbers, sides)):
                with np.errstate(divide="ignore", invalid="ignore"):
                    boxes /= np.tile([arrays[side][row] for side in sides], 2)
        # Pixels of an unknown size fail this: detectors often work on a resized photo.
        inside = ((boxes >= -_BOX_OVERHANG) & (boxes <= 1 + _BOX_OVERHANG)).all()
        return boxes.clip(0, 1) if inside and boxes.any() and (boxes[:, 2:] >= boxes[:, :2]).all() else None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_opened": None}

    def _arrays(self) -> Arrays:
        if self._opened is None or self._opened[0] != os.getpid():  # a handle does not survive a fork
            self._opened = os.getpid(), open_arrays(self.source)[0]
        return self._opened[1]

    def _regions(self, key: ImageId) -> np.ndarray:
        row = self._row(key)
        part = np.searchsorted(self._starts, row, side="right") - 1
        place = row - self._starts[part] if self._spans is None else slice(*self._spans[row])
        with reporting_damage(self.source, f"image {key}"):
            stored = self._arrays()[self._names[part]][place]
        regions = stored.reshape(self.width, -1).T if self._channels_first else stored.reshape(-1, self.width)
        return self._unpadded(regions, row)

    def _unpadded(self, regions: np.ndarray, row: int) -> np.ndarray:
        return regions if self._counts is None else regions[: self._counts[row]]

    def _error(self, place: str | None, cause: str) -> InputError:
        return InputError.at(self.source, place, cause)

    def _rows_in(self, arrays: Arrays, name: str, limit: int | None = None) -> Any:
        array = arrays[name]
        if not array.shape or not array.size:
            raise self._error(name, "it is not an array with rows")
        if len(array) > (limit := limit or MAX_IMAGES):
            raise self._error(name, f"it has {len(array):,} rows; the limit is {limit:,}")
        return array

    def _ids_by_table(self, arrays: Arrays, layout: Layout, ids: RowIds | None) -> dict[str, list[ImageId]]:
        first, split = next(iter(layout.tables.items()))
        if layout.own_ids:
            return {first: ids_in(self._rows_in(arrays, layout.own_ids), self.source, layout.own_ids)}
        if ids is None and split is None:
            raise self._error(None, f"it has `{first}` but no `image_id` to say whose they are: {_NEEDS_IDS}")
        if ids is None:
            raise self._error(first, f"its rows have no ids: {_NEEDS_IDS}")
        lists = read_row_ids(ids)
        if found := {name: lists[split] for name, split in layout.tables.items() if split in lists}:
            return found
        if len(lists) == len(layout.tables) == 1 and (split is None or None in lists):
            return {first: next(iter(lists.values()))}
        wanted = f"`unique_img_{split}`" if split else "single list of ids"
        name = ids if isinstance(ids, str | os.PathLike) else "`ids`"
        raise InputError.at(name, None, f"it has no {wanted} for the rows of {self.source}")

    def _image_shape(self, arrays: Arrays, name: str, ids: int) -> tuple[int, int, bool]:
        """Regions, channels, and whether the channels come first."""
        table = self._rows_in(arrays, name)
        rows, *shape = table.shape
        if rows != ids:
            raise self._error(name, f"it has {rows} rows, but there are {ids} image ids")
        if table.dtype.kind not in "fiu" or not 1 <= len(shape) <= 3:
            raise self._error(name, f"expected numbers in 2 to 4 dimensions, not {table.dtype} {table.shape}")
        channels_first = len(shape) == 3 and shape[1] == shape[2]
        if len(shape) == 3 and channels_first == (shape[0] == shape[1]):
            raise self._error(name, f"the channel axis of {table.shape} is unclear: save it as (N, regions, C)")
        width = shape[0] if channels_first else shape[-1]
        return math.prod(shape) // width, width, channels_first

    def _ragged_shape(self, arrays: Arrays) -> tuple[int, int, bool]:
        table = self._rows_in(arrays, self._names[0], limit=1000 * MAX_IMAGES)
        spans = self._rows_in(arrays, "pos_boxes")
        if table.ndim != 2 or table.dtype.kind not in "fiu":
            raise self._error(self._names[0], f"expected numbers as (boxes, C), not {table.dtype} {table.shape}")
        if spans.shape != (len(self), 2) or spans.dtype.kind not in "fiu":
            cause = f"expected a start and an end for each of {len(self)} image ids, not {spans.dtype} {spans.shape}"
            raise self._error("pos_boxes", cause)
        start, end = spans[()].T
        for row in np.flatnonzero(~((start >= 0) & (start <= end) & (end <= len(table))))[:1]:
            raise self._error(f"pos_boxes, row {row}", f"{start[row]} to {end[row]} is not within {len(table)} boxes")
        self._spans = spans[()].astype(np.int64)
        return int((end - start).max()), table.shape[1], False

    def _box_counts(self, arrays: Arrays) -> np.ndarray:
        counts = column(self._rows_in(arrays, "num_boxes"), self.source, "num_boxes")
        if len(counts) != len(self):
            raise self._error("num_boxes", f"it has {len(counts)} rows, but there are {len(self)} images")
        for row in np.flatnonzero(~np.isin(counts, np.arange(self.regions + 1)))[:1]:
            raise self._error(f"num_boxes, row {row}", f"{counts[row]} is not between 0 and {self.regions}")
        return counts.astype(np.int64)
