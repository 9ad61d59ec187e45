"""Text vectors on disk, so that a restart encodes nothing twice."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from egzsl_daemon.arrays import Floats

log = logging.getLogger(__name__)


class TextCache:
    """Shared among processes. One that cannot be read or written is merely empty."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self, texts: Iterable[str]) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        try:
            with self._connect() as database:
                for text in texts:
                    rows = database.execute("SELECT vector FROM texts WHERE key = ?", [_key(text)])
                    found.update((text, np.frombuffer(row[0], np.float32)) for row in rows)
        except (OSError, sqlite3.Error) as error:
            log.debug("Cannot read %s: %s", self._path, error)
        return found

    def put(self, vectors: Mapping[str, Floats]) -> None:
        rows = [(_key(text), vector.tobytes()) for text, vector in vectors.items()]
        try:
            with self._connect() as database:
                database.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", rows)
        except (OSError, sqlite3.Error) as error:
            log.debug("Cannot write %s: %s", self._path, error)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS texts (key BLOB PRIMARY KEY, vector BLOB)")
            yield database


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
