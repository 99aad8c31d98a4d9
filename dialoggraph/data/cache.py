"""Arrays that took long to make, kept on disk under a digest of what they were made from."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import Field, fields, is_dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from dialoggraph.atomic import replacing

MAX_BYTES = 8 * 2**30
_PACKAGE = Path(__file__).parent.parent
# Read at import, since the files may change under a long run.
_SOURCES = {
    ".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): file.read_bytes()
    for file in _PACKAGE.rglob("*.py")
}
# These report errors and move files, which shapes no entry.
_PLUMBING = frozenset(f"dialoggraph{name}" for name in ("", ".atomic", ".errors", ".lazy", ".outputs"))
_IMPORT = re.compile(rb"^ *(?:from (dialoggraph[\w.]*) import (\([^)]*|.*)|import (dialoggraph[\w.]*))", re.MULTILINE)

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    """The folder that DIALOGGRAPH_CACHE names, or else dialoggraph/ in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dialoggraph"
    return Path(os.environ.get("DIALOGGRAPH_CACHE") or default)


def cached[Columns](kind: type[Columns], key: str, make: Callable[[], Columns], code: Iterable[str] = ()) -> Columns:
    """The result of ``make()``, or what it returned earlier for the same key and the same code.

    Args:
        kind: The result's type: a dataclass of arrays, strings, integers and such dataclasses. A field with the
            metadata ``{"cached": False}`` is not stored.
        key: A text that covers all the data and settings that the result depends on.
        make: Computes the result.
        code: The names of the modules that shape the result, besides those of ``kind`` and ``make``. See `code_digest`.
    """
    digest = code_digest([kind.__module__, make.__module__, *code])
    path = cache_folder() / f"dialoggraph-{sha256((digest + key).encode()).hexdigest()}.npz"
    with suppress(Exception):  # absent or damaged, which zipfile and numpy report in many ways
        with path.open("rb") as file, np.load(file) as arrays:
            found = _assemble(kind, arrays, "")
        with suppress(OSError):
            path.touch()
        return found
    made = make()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.touch(mode=0o600)
            np.savez(scratch, **dict(_flatten(made, "")))
        _evict(path.parent)
    except OSError as error:
        log.warning("Could not write the cache in %s: %s", path.parent, error.strerror)
    return made


def code_digest(modules: Iterable[str]) -> str:
    """A digest of the named modules, and of every module of this package that they import, however indirectly.

    Any other library counts by its version, if it is named and has been imported.
    """
    found: dict[str, bytes] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if name in found or name in _PLUMBING:
            continue
        found[name] = _SOURCES.get(name, str(getattr(sys.modules.get(name), "__version__", "")).encode())
        waiting += _imports(found[name])
    return sha256(b"".join(sha256(found[name]).digest() for name in sorted(found))).hexdigest()


def _imports(source: bytes) -> Iterator[str]:
    for package, names, whole in _IMPORT.findall(source):
        if whole:
            yield whole.decode()
        for name in re.findall(r"\w+", names.decode()):
            module = f"{package.decode()}.{name}"
            yield module if module in _SOURCES else package.decode()


def _stored_fields(kind: Any) -> list[Field]:
    return [field for field in fields(kind) if field.metadata.get("cached", True)]


def _flatten(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if is_dataclass(value):
        for field in _stored_fields(value):
            yield from _flatten(getattr(value, field.name), f"{name}.{field.name}")
    else:
        yield name, value


def _assemble(kind: Any, arrays: Any, name: str) -> Any:
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return kind(arrays[name]) if kind in (str, int, bool) else arrays[name]
    types = get_type_hints(kind)
    keys = [field.name for field in _stored_fields(kind)]
    return kind(**{key: _assemble(types[key], arrays, f"{name}.{key}") for key in keys})


def _evict(folder: Path) -> None:
    total = 0
    stats = {}
    for suffix in ("npz", "sqlite"):
        for entry in folder.glob(f"*dialoggraph-*.{suffix}"):
            with suppress(FileNotFoundError):  # another process has just renamed or evicted it
                stats[entry] = entry.stat()
    for entry in sorted(stats, key=lambda file: stats[file].st_mtime, reverse=True):
        total += stats[entry].st_size
        if total > MAX_BYTES:
            entry.unlink(missing_ok=True)
