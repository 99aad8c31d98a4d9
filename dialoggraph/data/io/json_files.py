"""JSON and JSON Lines in bounded memory, with errors that name the file, the place and the cause."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.io.packed_files import first_bytes as first_bytes
from dialoggraph.data.io.packed_files import inner_suffix, refuse_lookalikes, unpacked, writing_packed
from dialoggraph.errors import InputError

MAX_BYTES = 4 * 2**30
# Real dialogs shrink to a third or a tenth. Only endless repetition shrinks 200 times.
MAX_EXPANSION = 200
ALWAYS_UNPACKED_BYTES = 2**24
# Two bytes of JSON can become 70 in Python, so values are counted before they are made.
MAX_RECORDS = 5_000_000
MAX_VALUES = 10_000_000
MAX_RECORD_VALUES = 1_000_000
NOT_UTF8 = "the text is not UTF-8: save the file as UTF-8"
Json = bytes | bytearray | memoryview | msgspec.Raw
_PIECE_BYTES = 2**22


def read_json_bytes(path: StrPath) -> bytes | bytearray:
    """The unpacked content of a file of JSON, JSON Lines or a table, as UTF-8."""
    content = bytearray()
    with unpacked(path, (".json", ".jsonl", ".csv", ".tsv"), "JSON") as (stream, size):
        packed = Path(path).stat().st_size
        while size <= MAX_BYTES and (piece := stream.read(_PIECE_BYTES)):
            content += piece
            size = max(size, len(content))
            if size > max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * packed):
                cause = f"it unpacks to more than the limit of {MAX_EXPANSION} times its size"
                raise InputError.at(path, None, f"{cause}; if you trust it, unpack it yourself")
        if size > MAX_BYTES:
            raise InputError.at(path, None, f"it holds more than the limit of {MAX_BYTES / 2**30:g} GiB of JSON")
        if content.startswith(codecs.BOM_UTF8):
            del content[: len(codecs.BOM_UTF8)]  # in place: decoding would copy the whole file twice
        encoding = json.detect_encoding(content)
        utf8 = content if encoding == "utf-8" else content.decode(encoding).encode()
    refuse_lookalikes(path, bytes(utf8[:512]))
    return utf8


def decode(content: Json, shape: Any, path: StrPath, place: str | None = None, limit: int | None = MAX_VALUES) -> Any:
    """Decode JSON. Numbers may be written as strings or floats.

    Args:
        content: The JSON.
        shape: The type to decode it as.
        path: The file that it came from, for messages.
        place: Where in that file it lies, for messages.
        limit: The most values that it may hold. None suits a shape that leaves the bulk of them raw.
    """
    if limit is not None and len(content) > limit and _commas(content) > limit:
        raise InputError.at(path, place, f"it holds more than the limit of {limit:,} values")
    try:
        return msgspec.json.decode(content, type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError.at(path, place, str(error)) from None
    except msgspec.DecodeError as error:
        cause = "the JSON is cut off" if "truncated" in str(error) else str(error)
        if found := re.search(r"\(byte (\d+)\)", cause):
            offset = int(found[1])
            text = bytes(memoryview(content)[: offset + 20])
            place = place or "line {}".format(text.count(b"\n", 0, offset) + 1)
            # Most files are one long line, so the line alone would not find the fault.
            cause += f", near {text[max(offset - 20, 0) :].decode(errors='replace')!r}"
        raise InputError.at(path, place, cause) from None
    except UnicodeError:
        raise InputError.at(path, place, NOT_UTF8) from None
    except RecursionError:
        raise InputError.at(path, place, "the JSON is nested too deeply") from None


def _commas(content: Json) -> int:
    codes = np.frombuffer(content, np.uint8)
    pieces = np.array_split(codes, len(codes) // _PIECE_BYTES + 1)
    return sum(int(np.count_nonzero(piece == ord(","))) for piece in pieces)


def is_list(content: Json) -> bool:
    """Whether the JSON starts as a list."""
    return bool(re.match(rb"\s*\[", content))


def is_json_lines(content: bytes | bytearray) -> bool:
    """Whether a whole object on the first line has something after it."""
    start = re.match(rb"\s*\{", content)
    end = content.find(b"\n", start.end()) if start else -1
    return (
        end > 0
        and content[max(end - 64, 0) : end].rstrip().endswith(b"}")
        and bool(re.compile(rb"\s*[^\s,\]}]").match(content, end))
    )


def members(content: Json, path: StrPath, place: str | None = None) -> dict[str, msgspec.Raw]:
    """The values of a JSON object by their keys, still undecoded."""
    return decode(content, dict[str, msgspec.Raw], path, place, limit=None)


def items(content: Json, path: StrPath, noun: str = "record") -> Iterator[tuple[str, Json]]:
    """The objects of a JSON list, still undecoded, each after its place, such as "record 3"."""
    if len(content) > MAX_RECORD_VALUES:
        _check_objects(content, path)
    listed = decode(content, list[msgspec.Raw], path, limit=None)
    return ((f"{noun} {number}", raw) for number, raw in enumerate(listed, 1))


def _check_objects(content: Json, path: StrPath) -> None:
    """Stop at the first item that is no object or is one too many, while keeping nothing of any item."""
    numbers = count(1)

    class Counted(msgspec.Struct, gc=False):
        def __post_init__(self) -> None:
            if next(numbers) > MAX_RECORDS:
                raise ValueError(f"it holds more than the limit of {MAX_RECORDS:,} records")

    decode(content, list[Counted], path, limit=None)


def lines(content: bytes | bytearray) -> Iterator[tuple[str, Json]]:
    """The lines of JSON Lines that are not blank, each after its place, such as "line 3"."""
    number, seen = 1, 0
    for line in re.finditer(rb"\S[^\n]*", content):
        number += content.count(b"\n", seen, line.start())
        seen = line.end()
        yield f"line {number}", memoryview(content)[line.start() : seen]


def records_in(content: bytes | bytearray, path: StrPath) -> Iterator[tuple[str, Json]]:
    """The undecoded records of a JSON list, of JSON Lines or of a lone object, each after its place."""
    if is_json_lines(content):
        return lines(content)
    return items(content, path) if is_list(content) else iter([("record 1", content)])


def read_records(path: StrPath, shape: Any, what: str) -> Iterator[tuple[str, Any]]:
    """Each record of a file with a record for each round, after its place in the file.

    Args:
        path: A JSON list, or JSON Lines.
        shape: The type to decode each record as.
        what: How messages call the records, as in "rankings".
    """
    content = read_json_bytes(path)
    found = False
    if is_list(content) or is_json_lines(content) or inner_suffix(path) == ".jsonl":
        for place, raw in records_in(content, path):
            found = True
            yield place, decode(raw, shape, path, place, MAX_RECORD_VALUES)
    if not found:
        raise InputError.at(path, None, f"it is not a list of {what}")


def write_records(path: StrPath, records: Iterable[Any]) -> None:
    """Write one or more records, each on a line: as JSON Lines if the name says .jsonl, and otherwise as a list."""
    opening, between, closing = (b"", b"\n", b"\n") if inner_suffix(path) == ".jsonl" else (b"[", b",\n", b"]\n")
    with writing_packed(path) as file:
        for number, record in enumerate(records):
            file.write((between if number else opening) + msgspec.json.encode(record))
        file.write(closing)
