"""The rows of an unfinished extraction. They wait in SQLite because a kill can ruin a whole HDF5 file."""

import errno
import io
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np


class Journal:
    """Features by the digest of a photo's bytes, so a changed photo has no row and a renamed one keeps it."""

    def __init__(self, database: sqlite3.Connection, recipe: str) -> None:
        self._database = database
        self._recipe = recipe
        database.execute("CREATE TABLE IF NOT EXISTS rows (digest BLOB PRIMARY KEY, recipe TEXT, npy BLOB)")

    def other_recipe(self) -> str | None:
        """How the saved rows were made, if not in the way that new ones would be."""
        saved = self._database.execute("SELECT recipe FROM rows LIMIT 1").fetchone()
        return saved[0] if saved and saved[0] != self._recipe else None

    def clear(self) -> None:
        """Forget all rows."""
        with self._database:
            self._database.execute("DELETE FROM rows")

    def add(self, rows: Iterable[tuple[bytes, np.ndarray]]) -> None:
        """Save all of these rows or none."""
        with self._database:
            for digest, features in rows:
                npy = io.BytesIO()
                np.save(npy, features)
                values = (digest, self._recipe, npy.getvalue())
                self._database.execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", values)

    def __contains__(self, digest: bytes) -> bool:
        return bool(self._database.execute("SELECT 1 FROM rows WHERE digest = ?", (digest,)).fetchone())

    def __getitem__(self, digest: bytes) -> np.ndarray:
        (npy,) = self._database.execute("SELECT npy FROM rows WHERE digest = ?", (digest,)).fetchone()
        return np.load(io.BytesIO(npy))


@contextmanager
def open_journal(path: Path, recipe: str) -> Iterator[Journal]:
    """Open or create a journal for this process alone. ``recipe`` says how its new rows are made."""
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            yield Journal(database, recipe)
    except sqlite3.DatabaseError as error:
        causes = {
            sqlite3.SQLITE_BUSY: "another extraction is writing the same file",
            sqlite3.SQLITE_NOTADB: "damaged; delete it to start again",
            sqlite3.SQLITE_CORRUPT: "damaged; delete it to start again",
        }
        raise OSError(errno.EIO, causes.get(error.sqlite_errorcode, str(error)), str(path)) from error
