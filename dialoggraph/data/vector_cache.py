"""Vectors that took long to compute, kept on disk one by one, so that work can stop and go on at any point."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from hashlib import sha256

import numpy as np

from dialoggraph.data.cache import cache_folder

KEYS_AT_ONCE = 900
SECONDS_TO_WAIT = 60

log = logging.getLogger(__name__)


class VectorCache:
    """A table from keys to vectors in the cache folder. Threads and processes may share it.

    A cache that cannot be read or written is reported once and then passed over. A damaged one is started anew.

    Args:
        maker: Names all that the vectors depend on apart from their keys, such as a model and its precision.
        width: The length of a vector.
        dtype: The type in which vectors are stored.
    """

    def __init__(self, maker: str, width: int, dtype: type = np.float16) -> None:
        self.path = cache_folder() / f"dialoggraph-{sha256(maker.encode()).hexdigest()}.sqlite"
        self._width = width
        self._dtype: np.dtype = np.dtype(dtype)
        self._has_warned = False

    def read(self, keys: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
        """Return the vectors ``[K, width]``, zero where there is none, and the mask ``[K]`` of those found."""
        vectors = np.zeros((len(keys), self._width), self._dtype)
        found = np.zeros(len(keys), bool)
        if not self.path.exists():
            return vectors, found
        with self._connection() as database:
            for start in range(0, len(keys) if database else 0, KEYS_AT_ONCE):
                part = keys[start : start + KEYS_AT_ONCE]
                query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(part))})"
                stored = dict(database.execute(query, part)) if database else {}
                rows = [row for row, key in enumerate(part, start) if key in stored]
                content = b"".join(stored[keys[row]] for row in rows)
                vectors[rows] = np.frombuffer(content, self._dtype).reshape(len(rows), self._width)
                found[rows] = True
        return vectors, found

    def write(self, keys: Sequence[bytes], vectors: np.ndarray) -> None:
        """Store ``vectors`` ``[K, width]``: all of them or, if interrupted, none."""
        rows = zip(keys, (vector.tobytes() for vector in vectors.astype(self._dtype)), strict=True)
        with self._connection() as database:
            if database:
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection | None]:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            database = sqlite3.connect(self.path, timeout=SECONDS_TO_WAIT)
        except (OSError, sqlite3.Error) as error:
            self._warn(error)
            yield None
            return
        with closing(database):
            try:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
            except sqlite3.Error as error:
                self._warn(error)
                yield None
                return
            try:
                with database:
                    yield database
            except sqlite3.Error as error:
                self._warn(error)

    def _warn(self, error: Exception) -> None:
        if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            self.path.unlink(missing_ok=True)
        if not self._has_warned:
            log.warning("Could not use the cache in %s: %s", self.path.parent, error)
        self._has_warned = True
