"""The bytes of plain, gzipped and zipped files, with errors that name the file and the cause."""

import codecs
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from dialoggraph.atomic import StrPath, replacing
from dialoggraph.errors import InputError

HDF5_MAGIC = b"\x89HDF"
Stream = IO[bytes] | gzip.GzipFile
_WORKBOOK = "it is a spreadsheet's own file: save the sheet as CSV UTF-8"
_LOOKALIKES = {
    b"version https://git-lfs": "it is a Git LFS pointer, not the data: run `git lfs pull`",
    b"<": "it is a web page, not the data: the download link is probably dead or needs a login",
    b"\xd0\xcf\x11\xe0": _WORKBOOK,
    **dict.fromkeys((b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"), "it is packed, but not as gzip or zip: unpack it"),
}
# Each way of packing a zip's member has an error of its own.
UNPACKING_ERRORS = (
    EOFError,
    OSError,
    RuntimeError,
    UnicodeError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    ZstdError,
)


def first_bytes(path: StrPath) -> bytes:
    """The start of a data file, once it is known to exist and not to be a stand-in for the data."""
    try:
        if not Path(path).is_file():
            raise InputError.at(path, None, "it is not a file" if Path(path).exists() else "no such file")
        with Path(path).open("rb") as file:
            head = file.read(512)
    except OSError as error:
        raise InputError.at(path, None, f"it cannot be read: {error.strerror}") from None
    refuse_lookalikes(path, head)
    return head


def refuse_lookalikes(path: StrPath, head: bytes) -> None:
    """Refuse a file whose first 512 bytes show it to be empty, a web page, or another thing than data."""
    start = head.removeprefix(codecs.BOM_UTF8).lstrip()
    if not start and len(head) < 512:
        raise InputError.at(path, None, "the file is empty")
    for mark, cause in _LOOKALIKES.items():
        if start.startswith(mark):
            raise InputError.at(path, None, cause)


@contextmanager
def unpacked(path: StrPath, suffixes: tuple[str, ...], what: str) -> Iterator[tuple[Stream, int]]:
    """A stream of a file's content, and its size as far as that is known beforehand.

    Args:
        path: A plain file, a gzip or a zip. Its content decides which, not its name.
        suffixes: How the one member to read from a zip ends. Tables count only in a zip without JSON.
        what: How messages call such a member, as in "JSON".
    """
    head = first_bytes(path)
    if head.startswith(HDF5_MAGIC):
        cause = f"it is an HDF5 feature file, or preprocessed dialogs, where {what} was expected"
        raise InputError.at(path, None, cause)
    try:
        if head.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                member = _only_member(path, archive, suffixes, what)
                with archive.open(member) as stream:
                    yield stream, member.file_size
        else:
            with gzip.open(path) if head.startswith(b"\x1f\x8b") else Path(path).open("rb") as file:
                yield file, Path(path).stat().st_size
    except UNPACKING_ERRORS as error:
        raise InputError.at(path, None, f"it is cut off or damaged ({error})") from None


def _only_member(path: StrPath, archive: zipfile.ZipFile, suffixes: tuple[str, ...], what: str) -> zipfile.ZipInfo:
    if {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
        raise InputError.at(path, None, _WORKBOOK)
    members = [
        member
        for member in archive.infolist()
        if member.filename.lower().endswith(suffixes) and not PurePosixPath(member.filename).name.startswith(".")
    ]
    members = [member for member in members if member.filename.lower().endswith((".json", ".jsonl"))] or members
    if len(members) != 1:
        names = ", ".join(member.filename for member in members[:5]) or "none"
        raise InputError.at(path, None, f"the archive must hold exactly one {what} file, and holds: {names}")
    return members[0]


def is_archive_of_several(path: StrPath) -> bool:
    """Whether a file is a zip with more than the one member that a reader sees."""
    if not first_bytes(path).startswith(b"PK"):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return len(archive.namelist()) > 1
    except UNPACKING_ERRORS:
        return False


def inner_suffix(path: StrPath) -> str:
    """The suffix of a name in lower case, before any .gz or .zip.

    >>> inner_suffix("val.JSONL.gz"), inner_suffix("val.zip")
    ('.jsonl', '')
    """
    return Path(Path(path).name.lower().removesuffix(".gz").removesuffix(".zip")).suffix


@contextmanager
def writing_packed(path: StrPath) -> Iterator[Stream]:
    """A stream of JSON that replaces ``path`` when done, packed as its suffix says. Equal JSON gives equal bytes."""
    target = Path(path)
    with replacing(target) as scratch, scratch.open("wb") as file:
        if target.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                yield packed
        elif target.suffix.lower() == ".zip":
            member = zipfile.ZipInfo(target.stem + ("" if inner_suffix(target) in (".json", ".jsonl") else ".json"))
            member.compress_type = zipfile.ZIP_DEFLATED
            with zipfile.ZipFile(file, "w") as archive, archive.open(member, "w", force_zip64=True) as stream:
                yield stream
        else:
            yield file
