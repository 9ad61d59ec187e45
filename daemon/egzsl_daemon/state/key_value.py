"""Keys and values in one SQLite file. Writes wait in memory while the disk refuses them."""

import sqlite3
import threading
from pathlib import Path
from typing import Any

from egzsl_daemon.state.folder import FORMAT, DamagedError, check_format


class KeyValueStore:
    def __init__(self, path: Path | None) -> None:
        """Without a path it lives in memory."""
        self._lock = threading.Lock()  # the console reads pictures while the training worker writes
        self._unsaved: dict[tuple[str, str], bytes | None] = {}
        self._database = sqlite3.connect(path or ":memory:", check_same_thread=False)
        try:
            check_format(self._database.execute("PRAGMA user_version").fetchone()[0], path)
            (verdict,) = self._database.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise DamagedError(verdict)
        except sqlite3.OperationalError:  # the disk's fault, not the file's
            raise
        except sqlite3.DatabaseError as error:
            raise DamagedError(str(error)) from error
        self._database.execute("PRAGMA secure_delete = ON")  # a removed shot leaves no trace
        self._has_table = self._database.execute("SELECT 1 FROM sqlite_master").fetchone()

    def get(self, kind: str, key: str) -> bytes | None:
        with self._lock:
            if (kind, key) in self._unsaved:
                return self._unsaved[kind, key]
        rows = self._select("SELECT value FROM items WHERE kind = ? AND key = ?", kind, key)
        return rows[0][0] if rows else None

    def saved(self, kind: str) -> dict[str, bytes]:
        return dict(self._select("SELECT key, value FROM items WHERE kind = ?", kind))

    def saved_keys(self, kind: str) -> set[str]:
        return {key for (key,) in self._select("SELECT key FROM items WHERE kind = ?", kind)}

    def put(self, kind: str, key: str, value: bytes | None) -> None:
        """None deletes."""
        with self._lock:
            self._unsaved[kind, key] = value

    def save(self) -> None:
        """Write all changes or none. Raises sqlite3.Error if the disk will not take them."""
        if not self._unsaved:
            return
        with self._lock:
            with self._database as database:
                database.execute("BEGIN")
                database.execute(f"PRAGMA user_version = {FORMAT}")
                database.execute(
                    "CREATE TABLE IF NOT EXISTS items (kind, key, value, PRIMARY KEY (kind, key))"
                )
                for key, value in self._unsaved.items():
                    if value is None:
                        database.execute("DELETE FROM items WHERE kind = ? AND key = ?", key)
                    else:
                        database.execute("REPLACE INTO items VALUES (?, ?, ?)", (*key, value))
            self._has_table = True
            self._unsaved.clear()

    def _select(self, query: str, *values: str) -> list[Any]:
        with self._lock:
            return self._database.execute(query, values).fetchall() if self._has_table else []
