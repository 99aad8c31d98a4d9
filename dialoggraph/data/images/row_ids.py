"""Whose features each row of a file holds: ids inside the file, or a list that comes with it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import msgspec
import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.array_files import NUMPY_MAGIC, is_pickle, open_arrays
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.io.json_files import decode, first_bytes, read_json_bytes
from dialoggraph.errors import InputError

ID_NAMES = ("image_id", "image_ids", "image_path", "ids")
RowIds = StrPath | Sequence[ImageId] | np.ndarray


def column(array: Any, source: StrPath, name: str) -> np.ndarray:
    """Return ``[N]`` numbers or texts from a dataset or an array with one value in each row."""
    if not array.shape or array.size != len(array):
        raise InputError.at(source, name, f"expected one value for each image, not the shape {array.shape}")
    if isinstance(array, h5py.Dataset) and h5py.check_string_dtype(array.dtype):
        return np.ravel(array.asstr("utf-8", "replace")[()])
    if array.dtype.kind not in "fiuSU":
        raise InputError.at(source, name, f"expected numbers or text, not {array.dtype}")
    values = np.ravel(array[()])
    return np.char.decode(values, "utf-8", "replace") if array.dtype.kind == "S" else values


def ids_in(array: Any, source: StrPath, name: str) -> list[ImageId]:
    """Return the ids in a `column`. Floats must be whole numbers that their type holds exactly."""
    ids = column(array, source, name)
    if ids.dtype.kind == "f":
        exact = (ids == np.round(ids)) & (np.abs(ids) < 2 ** (np.finfo(ids.dtype).nmant + 1))
        for row in np.flatnonzero(~exact)[:1]:
            raise InputError.at(source, f"{name}, row {row}", f"{ids[row]} is not an id that {ids.dtype} holds exactly")
    return ids.tolist()


def read_row_ids(ids: RowIds) -> dict[str | None, list[ImageId]]:
    """Return the lists of a params JSON by split, or any other list of ids under None.

    Args:
        ids: A sequence, or a file: a params JSON, a JSON list, a JSON object from id to row, an .npy file, a
            Parquet table with an id column, or a .txt file with an id on each line.
    """
    if not isinstance(ids, str | os.PathLike):
        return {None: ids_in(np.asarray(list(ids)), "`ids`", "")}
    start = first_bytes(ids)
    if start.startswith(NUMPY_MAGIC):
        return {None: ids_in(open_arrays(ids)[0]["features"], ids, "")}
    if start.startswith(b"PAR1"):
        return {None: _parquet_ids(ids)}
    if is_pickle(start):
        raise InputError.at(ids, None, "it is a pickle, which could run code; save the same ids as JSON")
    if Path(ids).suffix.lower() == ".txt":
        return {None: _lines(ids)}
    content = read_json_bytes(ids)
    top = decode(content, dict[str, msgspec.Raw] | list[ImageId], ids)
    if isinstance(top, list):
        return {None: top}
    if splits := [key.removeprefix("unique_img_") for key in top if key.startswith("unique_img_")]:
        return {
            split: decode(top[f"unique_img_{split}"], list[ImageId], ids, f"unique_img_{split}") for split in splits
        }
    rows = decode(content, dict[str, int], ids)
    if sorted(rows.values()) != list(range(len(rows))):
        raise InputError.at(ids, None, "an object from id to row must name each row from 0 on exactly once")
    return {None: sorted(rows, key=rows.__getitem__)}


def _lines(path: StrPath) -> list[ImageId]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise InputError.at(path, None, "the text is not UTF-8: save the file as UTF-8") from None
    return [line for line in text.split("\n") if line.strip()]


def _parquet_ids(path: StrPath) -> list[ImageId]:
    import pandas as pd

    try:
        table = pd.read_parquet(path)
    except (ImportError, OSError, ValueError) as error:
        raise InputError.at(path, None, f"it cannot be read: {error}") from None
    name = next((name for name in ID_NAMES if name in table), None)
    if name is None or table[name].isna().any():
        raise InputError.at(path, None, f"it needs a column without gaps that is named {' or '.join(ID_NAMES)}")
    return table[name].tolist()
