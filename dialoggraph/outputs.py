"""The one rule for every file that is written.

An output is never an input. It replaces an existing file only if that is of the kind being written, or on request.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dialoggraph.atomic import StrPath
from dialoggraph.errors import InputError

# Plots and pages carry this in their metadata, which tells them from a user's own pictures and pages.
MARK = "Made by dialoggraph"
_END_BYTES = 2**13


class Kind(NamedTuple):
    """A kind of output file.

    Attributes:
        name: How messages call such a file, as in "a ranks file".
        recognise: Says whether an existing file is one. It may raise an `InputError` to say no.
    """

    name: str
    recognise: Callable[[Path], bool]


def _ends(path: Path) -> bytes:
    """PNG, SVG and HTML keep their metadata at the start, and PDF near the end."""
    with path.open("rb") as file:
        head = file.read(_END_BYTES)
        if not head.startswith(b"%PDF"):
            return head
        # A PDF's table of objects follows its metadata, and takes 20 bytes for each object.
        file.seek(max(path.stat().st_size - 2**20, 0))
        return file.read()


PLOT = Kind("a plot made by dialoggraph", lambda path: MARK.encode() in _ends(path))
REPORT = Kind("a report made by dialoggraph", lambda path: b"<title>dialoggraph report</title>" in _ends(path))


def check_output(path: StrPath | None, kind: Kind | None, *inputs: object, overwrite: bool = False) -> None:
    """Refuse an output that cannot be written, or whose writing would lose a file. Call this before any work.

    Args:
        path: The file to write. None stands for no output, and passes.
        kind: What will be written. An existing file of this kind may be replaced; with None, no file may.
        inputs: All that is being read, as `paths_of` takes it. No input is replaced, even with ``overwrite``.
            Neither is a file in an input folder, unless it is an earlier output of this kind.
        overwrite: Whether to replace an existing file of another kind.
    """
    if path is None:
        return
    target = Path(path)
    if not target.exists():
        _check_place(target)
        return
    if not target.is_file():
        what = "a folder" if target.is_dir() else "not a regular file"
        raise InputError.at(path, None, f"it is {what}; name the file to write")
    read = paths_of(*inputs)
    if any(target.samefile(source) for source in read):
        raise InputError.at(path, None, "it is also an input, which would be lost; name another file to write")
    if _may_be_replaced(target, kind):
        return
    for folder in filter(Path.is_dir, read):
        if _holds(folder, target):
            cause = f"it belongs to the input {folder}, and would be lost; name another file to write"
            raise InputError.at(path, None, cause)
    if not overwrite:
        found = "it exists" if kind is None else f"it exists and is not {kind.name}"
        raise InputError.at(path, None, f"{found}; name another file, or pass `overwrite=True` to replace it")


def paths_of(*inputs: object) -> tuple[Path, ...]:
    """The absolute paths of the existing files and folders that the inputs stand for.

    Args:
        inputs: Paths; lists, tuples and mappings of them; and objects that say where they were read from in an
            attribute ``inputs`` or ``source``. Anything else, such as None or an array, stands for no file.
    """
    return tuple(Path(name).absolute() for item in inputs for name in _names(item) if os.path.exists(name))  # noqa: PTH110


def _names(item: object) -> Iterator[StrPath]:
    if isinstance(item, str | os.PathLike):
        yield item
    elif isinstance(item, list | tuple | Mapping):
        for part in item.values() if isinstance(item, Mapping) else item:
            yield from _names(part)
    elif item is not None:
        yield from _names(getattr(item, "inputs", getattr(item, "source", None)))


def _check_place(target: Path) -> None:
    parent = next(folder for folder in target.absolute().parents if folder.exists())
    if not parent.is_dir():
        raise InputError.at(target, None, f"it cannot be written: {parent} is not a folder")
    if not os.access(parent, os.W_OK):
        raise InputError.at(target, None, f"it cannot be written: the folder {parent} is read-only")


def _may_be_replaced(target: Path, kind: Kind | None) -> bool:
    if target.stat().st_size == 0:  # as mktemp leaves it
        return True
    with suppress(InputError, OSError):
        return kind is not None and kind.recognise(target)
    return False


def _holds(folder: Path, target: Path) -> bool:
    """Whether the target can be reached from the folder, through links too."""
    visited = set()
    for place, subfolders, names in os.walk(folder, followlinks=True):
        real = Path(place).resolve()
        if real in visited:
            subfolders.clear()
            continue
        visited.add(real)
        for name in names:
            with suppress(OSError):  # a broken link
                if target.samefile(real / name):
                    return True
    return False
