"""A replica's own copy of the labels log, with each shot's picture and embedding."""

from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from egzsl_daemon.state.folder import DamagedError, set_aside
from egzsl_daemon.state.key_value import KeyValueStore
from egzsl_daemon.training.entries import Bookmark, Embedding, Entry, Position, Stream

REPORTS_KEPT = 200


def slashed(parts: Stream | Position) -> str:
    return "/".join(map(str, parts))


class LabelStore:
    def __init__(self, path: Path | None) -> None:
        self._items = KeyValueStore(path)
        self.entries = {entry.position: entry for entry in self._load("entry", Entry).values()}
        self.bookmarks = {mark.stream: mark for mark in self._load("bookmark", Bookmark).values()}
        self.embeddings = self._load("embedding", Embedding)
        self.reports = self._load("report", dict[str, Any])
        self.pictured = self._items.saved_keys("picture")
        """The ids of the shots that have a picture. Pictures stay on disk."""
        self.patched = dict(key.split("/") for key in self._items.saved_keys("patches"))
        """The encoder's fingerprint for each shot whose patch tokens are on disk."""
        self.counts = Counter(position[:2] for position in self.entries)
        self.clock = max((entry.clock for entry in self.entries.values()), default=0)
        self.revision = 0
        """Grows with each change that could alter what is taught, or how far the log is read."""

    @classmethod
    def open(cls, path: Path) -> LabelStore:
        try:
            return cls(path)
        except DamagedError as error:
            set_aside(path, error)  # Kafka has all of it
            return cls(path)

    @property
    def topic_ids(self) -> set[str]:
        return {topic_id for topic_id, _ in (*self.counts, *self.bookmarks)}

    def has_shot(self, shot: str) -> bool:
        return shot in self.pictured or shot in self.embeddings

    def picture(self, shot: str) -> bytes | None:
        return self._items.get("picture", shot)

    def bookmark(self, stream: Stream) -> Bookmark:
        return self.bookmarks.get(stream) or Bookmark(stream)

    def move_bookmark(self, bookmark: Bookmark) -> None:
        self.bookmarks[bookmark.stream] = bookmark
        self.revision += 1

    def add_entry(self, entry: Entry) -> None:
        if entry.position not in self.entries:
            self.entries[entry.position] = entry
            self.counts[entry.position[:2]] += 1
            self.clock = max(entry.clock, self.clock)
            self._put("entry", slashed(entry.position), entry)
            self.revision += 1

    def drop_entry(self, position: Position) -> None:
        """For one without which the log means the same."""
        del self.entries[position]
        self.counts[position[:2]] -= 1
        self._items.put("entry", slashed(position), None)

    def add_shot(self, shot: str, picture: bytes | None, embedding: Embedding | None) -> None:
        if picture is not None:
            self.pictured.add(shot)
            self._items.put("picture", shot, picture)
        if embedding is not None:
            self.set_embedding(shot, embedding)
        self.revision += 1

    def set_embedding(self, shot: str, embedding: Embedding) -> None:
        self.embeddings[shot] = embedding
        self._put("embedding", shot, embedding)

    def erase_shot(self, shot: str) -> None:
        self.pictured.discard(shot)
        self.embeddings.pop(shot, None)
        self._items.put("picture", shot, None)
        self._items.put("embedding", shot, None)
        self._erase_patches(shot)

    def patches(self, shot: str) -> bytes | None:
        return self._items.get("patches", f"{shot}/{self.patched.get(shot)}")

    def set_patches(self, shot: str, fingerprint: str, patches: bytes) -> None:
        self._erase_patches(shot)
        self.patched[shot] = fingerprint
        self._items.put("patches", f"{shot}/{fingerprint}", patches)

    def add_report(self, session: int, report: dict[str, Any]) -> None:
        self.reports[str(session)] = report
        self._put("report", str(session), report)
        for old in sorted(self.reports, key=int)[:-REPORTS_KEPT]:
            del self.reports[old]
            self._items.put("report", old, None)

    def confirm(self, bookmark: Bookmark) -> None:
        """Let a restart resume here: all that came before has had its effect or its dead letter."""
        self._put("bookmark", slashed(bookmark.stream), bookmark)

    def save(self) -> None:
        self._items.save()

    def _erase_patches(self, shot: str) -> None:
        if fingerprint := self.patched.pop(shot, None):
            self._items.put("patches", f"{shot}/{fingerprint}", None)

    def _put(self, kind: str, key: str, item: object) -> None:
        self._items.put(kind, key, msgspec.msgpack.encode(item))

    def _load[Item](self, kind: str, shape: type[Item]) -> dict[str, Item]:
        decoder = msgspec.msgpack.Decoder(shape)
        try:
            return {key: decoder.decode(value) for key, value in self._items.saved(kind).items()}
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise DamagedError(str(error)) from error
