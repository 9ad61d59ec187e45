"""What an encoder has computed, on disk, so that nothing is encoded twice."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

log = logging.getLogger(__name__)


class DiskCache:
    """Shared among processes. One that cannot be read or written is merely empty."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        try:
            with self._connect() as database:
                for key in keys:
                    rows = database.execute("SELECT vector FROM texts WHERE key = ?", [_hash(key)])
                    found.update((key, row[0]) for row in rows)
        except (OSError, sqlite3.Error) as error:
            log.debug("Cannot read %s: %s", self._path, error)
        return found

    def put(self, values: Mapping[str, bytes]) -> None:
        rows = [(_hash(key), value) for key, value in values.items()]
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


def _hash(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()
