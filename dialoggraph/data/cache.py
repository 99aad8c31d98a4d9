"""Arrays that took long to make, kept on disk under a digest of what they were made from."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np

from dialoggraph.atomic import replacing

MAX_BYTES = 8 * 2**30
# An entry is only as good as the code that made it. Taken at import, since the files may change under a long run.
_CODE_DIGEST = sha256(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))).hexdigest()

log = logging.getLogger(__name__)
Columns = TypeVar("Columns")


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dialoggraph"
    return Path(os.environ.get("DIALOGGRAPH_CACHE") or default)


def cached(kind: type[Columns], key: str, make: Callable[[], Columns]) -> Columns:
    """``make()``, or what it returned earlier for ``key``. ``kind`` is a dataclass of arrays, strings and such."""
    path = cache_folder() / f"dialoggraph-{sha256((_CODE_DIGEST + key).encode()).hexdigest()}.npz"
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


def _flatten(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _flatten(getattr(value, field.name), f"{name}.{field.name}")
    else:
        yield name, value


def _assemble(kind: Any, arrays: Any, name: str) -> Any:
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return str(arrays[name]) if kind is str else arrays[name]
    return kind(**{key: _assemble(part, arrays, f"{name}.{key}") for key, part in get_type_hints(kind).items()})


def _evict(folder: Path) -> None:
    total = 0
    for entry in sorted(folder.glob("*dialoggraph-*.npz"), key=lambda file: file.stat().st_mtime, reverse=True):
        total += entry.stat().st_size
        if total > MAX_BYTES:
            entry.unlink(missing_ok=True)
