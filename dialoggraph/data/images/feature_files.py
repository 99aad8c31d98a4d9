"""Every layout of HDF5 feature file, read row by row."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import h5py
import msgspec
import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.features import FeatureArrays, Features
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.io.json_files import decode, first_bytes, read_json_bytes
from dialoggraph.data.ragged import pointers
from dialoggraph.errors import InputError

MAX_IMAGES = 10**7
MAX_VALUES_PER_IMAGE = 2**23
# In a compressed file one chunk holds parts of many rows, and should be unpacked once.
_CHUNK_CACHE = {"rdcc_nbytes": 2**28, "rdcc_nslots": 100_003}
# How far a box may reach past the photo's edge, as a share of its side.
_BOX_OVERHANG = 0.02

FeatureSource = Features | StrPath | Mapping[ImageId, Any]


def open_features(source: FeatureSource, ids: StrPath | None = None) -> Features:
    """Features from an HDF5 file or a mapping of id to array. ``ids`` is the params JSON of a file without ids."""
    if isinstance(source, Features):
        return source
    return FeatureArrays(source) if isinstance(source, Mapping) else FeatureFile(source, ids)


def open_hdf5(path: StrPath) -> h5py.File:
    first_bytes(path)
    try:
        return h5py.File(path, "r", locking=False, **_CHUNK_CACHE)
    except OSError as error:
        cause = "the file is cut off" if "truncated" in str(error) else "it is not a readable HDF5 file"
        raise InputError.at(path, None, f"{cause} ({error})") from None


@contextmanager
def reporting_damage(path: StrPath, place: str | None = None) -> Iterator[None]:
    """h5py finds damage only when it reads that part, and raises any of several built-in errors for it."""
    try:
        yield
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError.at(path, place, f"it is damaged ({error})") from None


def _holds_numbers(file: h5py.File, name: str, shape: tuple[int, ...]) -> bool:
    dataset = file.get(name)
    return isinstance(dataset, h5py.Dataset) and dataset.shape == shape and dataset.dtype.kind in "fiu"


class FeatureFile(Features):
    """An HDF5 file with ``features`` and their ids, or with ``images_<split>`` in the order of a params JSON."""

    def __init__(self, path: StrPath, ids: StrPath | None = None) -> None:
        self.source = os.fspath(path)
        self._opened: tuple[int, list[h5py.Dataset]] | None = None
        with reporting_damage(path), open_hdf5(path) as file:
            ids_of = {"features": self._own_ids(file)} if "features" in file else self._listed_ids(file, ids)
            shapes = {self._image_shape(file, name, len(listed)) for name, listed in ids_of.items()}
            if len(shapes) > 1:
                raise self._error(", ".join(ids_of), "these datasets hold images of different shapes")
            ((self.regions, self.width, self._channels_first),) = shapes
            self._names = list(ids_of)
            self.grid_side = math.isqrt(self.regions) if file[self._names[0]].ndim == 4 else None
            self._starts = pointers([len(listed) for listed in ids_of.values()])
            super().__init__((name for listed in ids_of.values() for name in listed), self.source)
            self._counts = self._box_counts(file) if "num_boxes" in file else None
            extractor = file.attrs.get("extractor", "")
            self.extractor = (extractor.decode() if isinstance(extractor, bytes) else str(extractor)) or None

    def boxes(self, key: ImageId) -> np.ndarray | None:
        row, images = self._row(key), len(self._rows)
        with reporting_damage(self.source, f"boxes, image {key}"), open_hdf5(self.source) as file:
            if not _holds_numbers(file, "boxes", (images, self.regions, 4)):
                return None
            boxes = self._unpadded(file["boxes"][row], row).astype(float)
            sides = ("image_w", "image_h")
            if (boxes > _BOX_OVERHANG + 1).any() and all(_holds_numbers(file, side, (images,)) for side in sides):
                with np.errstate(divide="ignore", invalid="ignore"):
                    boxes /= np.tile([file[side][row] for side in sides], 2)
        # Pixels of an unknown size fail this: detectors often work on a resized photo.
        inside = ((boxes >= -_BOX_OVERHANG) & (boxes <= 1 + _BOX_OVERHANG)).all()
        return boxes.clip(0, 1) if inside and boxes.any() and (boxes[:, 2:] >= boxes[:, :2]).all() else None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_opened": None}

    def _regions(self, key: ImageId) -> np.ndarray:
        if self._opened is None or self._opened[0] != os.getpid():  # a handle does not survive a fork
            file = open_hdf5(self.source)
            self._opened = os.getpid(), [file[name] for name in self._names]
        row = self._row(key)
        part = np.searchsorted(self._starts, row, side="right") - 1
        with reporting_damage(self.source, f"image {key}"):
            stored = self._opened[1][part][row - self._starts[part]]
        regions = stored.reshape(self.width, -1).T if self._channels_first else stored.reshape(-1, self.width)
        return self._unpadded(regions, row)

    def _unpadded(self, regions: np.ndarray, row: int) -> np.ndarray:
        return regions if self._counts is None else regions[: self._counts[row]]

    def _error(self, place: str | None, cause: str) -> InputError:
        return InputError.at(self.source, place, cause)

    def _dataset(self, file: h5py.File, name: str) -> h5py.Dataset:
        dataset = file.get(name)
        if not isinstance(dataset, h5py.Dataset) or not dataset.shape or not dataset.size:
            raise self._error(name, "it is not an array with rows")
        if len(dataset) > MAX_IMAGES:
            raise self._error(name, f"it has {len(dataset):,} rows; the limit is {MAX_IMAGES:,}")
        return dataset

    def _column(self, file: h5py.File, name: str) -> np.ndarray:
        dataset = self._dataset(file, name)
        if dataset.size != len(dataset):
            raise self._error(name, f"expected one value for each image, not the shape {dataset.shape}")
        is_text = h5py.check_string_dtype(dataset.dtype)
        if not is_text and dataset.dtype.kind not in "fiu":
            raise self._error(name, f"expected numbers or text, not {dataset.dtype}")
        return np.ravel(dataset.asstr("utf-8", "replace")[()] if is_text else dataset[()])

    def _own_ids(self, file: h5py.File) -> list[ImageId]:
        name = next((name for name in ("image_id", "image_ids") if name in file), None)
        if name is None:
            raise self._error(None, "it has `features` but no `image_id` or `image_ids` to say whose they are")
        ids = self._column(file, name)
        if ids.dtype.kind == "f":
            exact = (ids == np.round(ids)) & (np.abs(ids) < 2 ** (np.finfo(ids.dtype).nmant + 1))
            for row in np.flatnonzero(~exact)[:1]:
                raise self._error(f"{name}, row {row}", f"{ids[row]} is not an id that {ids.dtype} holds exactly")
        return ids.tolist()

    def _listed_ids(self, file: h5py.File, params: StrPath | None) -> dict[str, list[ImageId]]:
        splits = [name.removeprefix("images_") for name in file if name.startswith("images_")]
        if not splits:
            raise self._error(None, f"it has no `features` or `images_<split>`, only: {', '.join(file) or 'nothing'}")
        if params is None:
            raise self._error(f"images_{splits[0]}", "its rows have no ids: give the params JSON as --feature-ids")
        lists = decode(read_json_bytes(params), dict[str, msgspec.Raw], params)
        ids_of = {
            f"images_{split}": decode(lists[key], list[ImageId], params, key)
            for split in splits
            if (key := f"unique_img_{split}") in lists
        }
        if not ids_of:
            raise InputError.at(params, None, f"it has no `unique_img_{splits[0]}` for the rows of {self.source}")
        return ids_of

    def _image_shape(self, file: h5py.File, name: str, ids: int) -> tuple[int, int, bool]:
        """Regions, channels, and whether the channels come first."""
        dataset = self._dataset(file, name)
        rows, *shape = dataset.shape
        if rows != ids:
            raise self._error(name, f"it has {rows} rows, but there are {ids} image ids")
        if dataset.dtype.kind not in "fiu" or not 1 <= len(shape) <= 3:
            raise self._error(name, f"expected numbers in 2 to 4 dimensions, not {dataset.dtype} {dataset.shape}")
        if math.prod(shape) > MAX_VALUES_PER_IMAGE:
            raise self._error(name, f"an image has {math.prod(shape):,} values; the limit is {MAX_VALUES_PER_IMAGE:,}")
        channels_first = len(shape) == 3 and shape[1] == shape[2]
        if len(shape) == 3 and channels_first == (shape[0] == shape[1]):
            raise self._error(name, f"the channel axis of {dataset.shape} is unclear: save it as (N, regions, C)")
        width = shape[0] if channels_first else shape[-1]
        return math.prod(shape) // width, width, channels_first

    def _box_counts(self, file: h5py.File) -> np.ndarray:
        counts = self._column(file, "num_boxes")
        if len(counts) != len(self._rows):
            raise self._error("num_boxes", f"it has {len(counts)} rows, but there are {len(self._rows)} images")
        for row in np.flatnonzero(~np.isin(counts, np.arange(self.regions + 1)))[:1]:
            raise self._error(f"num_boxes, row {row}", f"{counts[row]} is not between 0 and {self.regions}")
        return counts.astype(np.int64)
