"""Write-then-rename, so that a crash or a full disk never leaves half a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dialoggraph.errors import InputError

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, and move it over ``path`` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError.at(path, None, "cannot be written: it is not a regular file")
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{os.getpid()}-{target.name}")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: StrPath, content: bytes) -> None:
    """Replace ``path`` with ``content``, or leave it as it was."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def remove_leftovers(folder: Path) -> None:
    """Delete the scratch files of writers that were killed."""
    for scratch in folder.glob(".partial-*"):
        scratch.unlink()
