"""Which arrays of a feature file hold the features, by the names that the field's code gives them."""

import re
from typing import NamedTuple

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.array_files import Arrays
from dialoggraph.data.images.row_ids import ID_NAMES
from dialoggraph.errors import InputError

PREPROCESSED_DIALOGS = "these are preprocessed dialogs, as word ids; give the JSON file that they were made from"


class Layout(NamedTuple):
    """How a feature file is arranged.

    Attributes:
        description: The layout in words.
        tables: The name of each array of features, with the split whose list in a params JSON gives its ids.
        own_ids: The name of the array of ids, if the file has one.
        is_ragged: Whether all regions are rows of one table, with each image's start and end in ``pos_boxes``.
    """

    description: str
    tables: dict[str, str | None]
    own_ids: str | None = None
    is_ragged: bool = False


def holds_dialogs(arrays: Arrays) -> bool:
    """Whether the arrays are dialogs as word ids, which the Lua code and its ports keep in HDF5."""
    return "features" not in arrays and any(re.fullmatch(r"(ques|ans|cap|opt)(_\w+)?", name) for name in arrays)


def find_layout(arrays: Arrays, source: StrPath) -> Layout:
    """Return the layout of a file's arrays, or raise an `InputError` that says what it holds instead."""
    own_ids = next((name for name in ID_NAMES if name in arrays), None)
    table: str | None = next((name for name in ("features", "image_features") if name in arrays), None)
    if table and "pos_boxes" in arrays:
        description = "ragged: all boxes in one table, with each image's start and end in pos_boxes"
        return Layout(description, {table: None}, own_ids, is_ragged=True)
    if table is None:
        matches = (re.fullmatch(r"images_(\w+)|(?!spatial)(\w+)_features", name) for name in arrays)
        splits: dict[str, str | None] = {match[0]: match[1] or match[2] for match in matches if match}
        if splits:
            return Layout("a table for each split", splits, own_ids if len(splits) == 1 else None)
        if holds_dialogs(arrays):
            raise InputError.at(source, None, PREPROCESSED_DIALOGS)
        floats = [name for name, array in arrays.items() if array.dtype.kind == "f" and array.ndim > 1]
        if len(floats) != 1:
            held = ", ".join(list(arrays)[:10]) or "nothing"
            raise InputError.at(source, None, f"it has no `features` or `images_<split>`, only: {held}")
        table = str(floats[0])
    return Layout("one table with a row for each image", {table: None}, own_ids)
