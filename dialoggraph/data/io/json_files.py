"""JSON from plain, gzipped or zipped files, with errors that name the file, the place and the cause."""

import codecs
import gzip
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import msgspec

from dialoggraph.atomic import StrPath, replacing
from dialoggraph.errors import InputError

MAX_BYTES = 4 * 2**30
HDF5_MAGIC = b"\x89HDF"
_LOOKALIKES = {
    b"version https://git-lfs": "it is a Git LFS pointer, not the data: run `git lfs pull`",
    b"<": "it is a web page, not the data: the download link is probably dead or needs a login",
    **dict.fromkeys((b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"), "it is packed, but not as gzip or zip: unpack it"),
}
_UNPACKING_ERRORS = (EOFError, OSError, RuntimeError, UnicodeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def first_bytes(path: StrPath) -> bytes:
    """The start of a data file, once it is known to exist and not to be a stand-in for the data."""
    try:
        if not Path(path).is_file():
            raise InputError.at(path, None, "it is not a file" if Path(path).exists() else "no such file")
        with Path(path).open("rb") as file:
            head = file.read(512)
    except OSError as error:
        raise InputError.at(path, None, f"it cannot be read: {error.strerror}") from None
    _refuse_lookalikes(path, head)
    return head


def _refuse_lookalikes(path: StrPath, head: bytes) -> None:
    start = head.removeprefix(codecs.BOM_UTF8).lstrip()
    if not start and len(head) < 512:
        raise InputError.at(path, None, "the file is empty")
    for mark, cause in _LOOKALIKES.items():
        if start.startswith(mark):
            raise InputError.at(path, None, cause)


@contextmanager
def _unpacked(path: StrPath) -> Iterator[tuple[IO[bytes] | gzip.GzipFile, int]]:
    """A stream of the file's content, and its size as far as that is known beforehand."""
    head = first_bytes(path)
    if head.startswith(HDF5_MAGIC):
        raise InputError.at(path, None, "it is an HDF5 feature file, where JSON was expected")
    if head.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            member = _only_json_member(path, archive)
            with archive.open(member) as stream:
                yield stream, member.file_size
    else:
        with gzip.open(path) if head.startswith(b"\x1f\x8b") else Path(path).open("rb") as file:
            yield file, Path(path).stat().st_size


def _only_json_member(path: StrPath, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if member.filename.lower().endswith((".json", ".jsonl"))
        and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        names = ", ".join(member.filename for member in members[:5]) or "none"
        raise InputError.at(path, None, f"the archive must hold exactly one JSON file, and holds: {names}")
    return members[0]


def read_json_bytes(path: StrPath) -> bytes | bytearray:
    """A file's unpacked content as UTF-8."""
    content = bytearray()
    try:
        with _unpacked(path) as (stream, size):
            while size <= MAX_BYTES and (piece := stream.read(2**24)):
                content += piece
                size = max(size, len(content))
        if size > MAX_BYTES:
            raise InputError.at(path, None, f"it holds more than the limit of {MAX_BYTES / 2**30:g} GiB of JSON")
        if content.startswith(codecs.BOM_UTF8):
            del content[: len(codecs.BOM_UTF8)]  # in place: decoding would copy the whole file twice
        encoding = json.detect_encoding(content)
        utf8 = content if encoding == "utf-8" else content.decode(encoding).encode()
    except _UNPACKING_ERRORS as error:
        raise InputError.at(path, None, f"it is cut off or damaged ({error})") from None
    _refuse_lookalikes(path, bytes(utf8[:512]))
    return utf8


def decode(content: bytes | bytearray | msgspec.Raw, shape: Any, path: StrPath, place: str | None = None) -> Any:
    """Decode JSON as the type ``shape``. Numbers may be written as strings or floats."""
    try:
        return msgspec.json.decode(content, type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError.at(path, place, str(error)) from None
    except msgspec.DecodeError as error:
        cause = "the JSON is cut off" if "truncated" in str(error) else str(error)
        if found := re.search(r"\(byte (\d+)\)", cause):
            text, offset = bytes(content) if isinstance(content, msgspec.Raw) else content, int(found[1])
            place = place or "line {}".format(text.count(b"\n", 0, offset) + 1)
            # Most files are one long line, so the line alone would not find the fault.
            cause += f", near {text[max(offset - 20, 0) : offset + 20].decode(errors='replace')!r}"
        raise InputError.at(path, place, cause) from None
    except UnicodeError:
        raise InputError.at(path, place, "the text is not UTF-8: save the file as UTF-8") from None
    except RecursionError:
        raise InputError.at(path, place, "the JSON is nested too deeply") from None


def read_records(path: StrPath, shape: Any, what: str) -> Iterator[tuple[str, Any]]:
    """Each record of a JSON list, decoded as ``shape``, after its place in the file."""
    records = decode(read_json_bytes(path), list[msgspec.Raw] | dict[str, msgspec.Raw], path)
    if isinstance(records, dict) or not records:
        raise InputError.at(path, None, f"it is not a list of {what}")
    for number, record in enumerate(records, 1):
        yield f"record {number}", decode(record, shape, path, f"record {number}")


@contextmanager
def writing_json(path: StrPath) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """A stream that replaces ``path`` when done, packed as its suffix says. Equal content gives equal bytes."""
    target = Path(path)
    with replacing(target) as scratch, scratch.open("wb") as file:
        if target.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                yield packed
        elif target.suffix.lower() == ".zip":
            member = zipfile.ZipInfo(target.stem.removesuffix(".json") + ".json")
            member.compress_type = zipfile.ZIP_DEFLATED
            with zipfile.ZipFile(file, "w") as archive, archive.open(member, "w", force_zip64=True) as stream:
                yield stream
        else:
            yield file
