"""The rows of CSV, TSV and Parquet files and of DataFrames, each as a dict after its place."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from dialoggraph.atomic import StrPath
from dialoggraph.data.io.entries import DIALOG_ID_KEYS, NUMBER_KEYS
from dialoggraph.data.io.json_files import MAX_EXPANSION, MAX_RECORD_VALUES, MAX_RECORDS, MAX_VALUES, NOT_UTF8
from dialoggraph.data.io.layouts import IMAGE_KEYS, ROUND_KEYS, ROUNDS_KEYS, key_of
from dialoggraph.errors import InputError

PARQUET_MAGIC = b"PAR1"
TITLE_LINES = 50
Rows = Iterator[tuple[str, dict[str, Any]]]
_TEXT_COLUMNS = frozenset(("question", "questions", "question_1", "question1", "q1", "q_1", *ROUNDS_KEYS))
_NAME_COLUMNS = frozenset((*IMAGE_KEYS, *DIALOG_ID_KEYS))
_KNOWN_COLUMNS = _TEXT_COLUMNS | _NAME_COLUMNS | {"caption", *ROUND_KEYS, *NUMBER_KEYS}
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+")


def csv_rows(content: bytes | bytearray, path: StrPath) -> Rows:
    """The rows below the header, without their empty cells. Every cell stays text, so that "007" and "None" survive.

    Args:
        content: UTF-8 with commas, semicolons, tabs or bars between the cells. A title may stand above the header.
        path: The file that it came from, for messages.
    """
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    number = 0
    try:
        above, delimiter, header = _header(_bounded_lines(text, path), path)
        number = above
        reader = csv.reader(_bounded_lines(text, path), delimiter=delimiter, skipinitialspace=True, strict=True)
        for row in reader:
            cells = [cell.strip() for cell in row]
            place = f"line {number + 1}"
            number = above + reader.line_num
            if number > MAX_RECORDS:
                raise InputError.at(path, None, f"it holds more than the limit of {MAX_RECORDS:,} lines")
            if any(cells[len(header) :]):
                cause = (
                    f"it has more cells than the header's {len(header)}: put quotes around a text with {delimiter!r}"
                )
                raise InputError.at(path, place, cause)
            named = {name: cell for name, cell in zip(header, cells, strict=False) if cell and name}
            for name in _NAME_COLUMNS & named.keys():
                if _ROUNDED.fullmatch(named[name]):
                    raise InputError.at(path, place, f"a spreadsheet has rounded the id {named[name]}: save it as text")
            if named and any(key_of(cell) != name for name, cell in named.items()):  # not the header again
                yield place, named
    except csv.Error as error:
        raise InputError.at(path, f"line {number + 1}", f"its quotes or cells are malformed ({error})") from None
    except UnicodeError:
        raise InputError.at(path, None, NOT_UTF8) from None


def _bounded_lines(text: io.TextIOWrapper, path: StrPath) -> Iterator[str]:
    while line := text.readline(MAX_RECORD_VALUES):
        if len(line) == MAX_RECORD_VALUES:
            raise InputError.at(path, None, f"a line is longer than the limit of {MAX_RECORD_VALUES:,} characters")
        yield line


def _header(lines: Iterator[str], path: StrPath) -> tuple[int, str, list[str]]:
    """The number of the first line that names the columns, the delimiter with which it does so, and their keys."""
    for number, line in enumerate(islice(lines, TITLE_LINES), 1):
        for delimiter in ",;\t|":
            keys = [key_of(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
            known = [key for key in keys if key in _KNOWN_COLUMNS]
            if len(known) > 1 and not _TEXT_COLUMNS.isdisjoint(known):
                if doubled := [key for key in _KNOWN_COLUMNS if known.count(key) > 1]:
                    raise InputError.at(path, f"line {number}", f"two columns are called {min(doubled)!r}")
                return number, delimiter, keys
    cause = "it is neither JSON nor a table with a header that names the columns 'image_id', 'question' and 'answer'"
    raise InputError.at(path, None, cause)


def parquet_rows(path: StrPath) -> Rows:
    """The rows of a Parquet file, a few at a time. Columns of bytes, such as photos, are not read."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            leaves = [file.schema.column(leaf) for leaf in range(len(file.schema))]
            groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
            values = sum(group.column(leaf).num_values for group in groups for leaf in range(len(leaves)))
            if file.metadata.num_rows > MAX_RECORDS:
                raise InputError.at(path, None, f"it holds more than the limit of {MAX_RECORDS:,} rows")
            if values > max(MAX_VALUES, MAX_EXPANSION * Path(path).stat().st_size):
                raise InputError.at(path, None, f"it unpacks to more than the limit of {MAX_EXPANSION} times its size")
            columns = [leaf.path for leaf in leaves if leaf.name != "bytes"]
            rows = (row for batch in file.iter_batches(256, columns=columns) for row in batch.to_pylist())
            yield from _numbered(rows)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError.at(path, None, f"it is cut off or damaged ({error})") from None


def frame_rows(frame: Any) -> Rows:
    """The rows of a pandas DataFrame. An index that has a name counts as a column."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = frame.reset_index(levels) if levels else frame
    return _numbered(table.astype(object).where(table.notna(), None).to_dict("records"))


def _numbered(rows: Any) -> Rows:
    for number, row in enumerate(rows, 1):
        filled = {
            name: cell for name, cell in row.items() if not (cell is None or (isinstance(cell, str) and not cell))
        }
        if filled:
            yield f"row {number}", filled
