"""The labels log's copy on the state topic, from which an empty disk gets its classes.

It is kept whatever the labels topic's retention, since that can be changed at any time. All groups
that read one labels topic share one copy, so erasing a shot leaves none behind.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from confluent_kafka import Message

from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.messages.record import Record
from egzsl_daemon.state.topic import StateTopic
from egzsl_daemon.training.entries import Bookmark, Embedding, Entry, Position, Stream, Teaching
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.label_store import LabelStore, slashed

BATCH = 200


class _Copy(msgspec.Struct):
    entry: Entry
    picture: bytes | None = None
    embedding: Embedding | None = None


def _shot_of(entry: Entry) -> str:
    return (entry.record.shot or "") if isinstance(entry.record, Teaching) else ""


class LabelChangelog:
    def __init__(self, kafka: KafkaConfig, store: LabelStore) -> None:
        self._store = store
        self._shared = StateTopic.of_labels(kafka)
        self._of_group = StateTopic.of_group(kafka)
        self.reset()

    def reset(self) -> None:
        """The state topic was made again, so it has none of our records."""
        self._copied: dict[str, bool] = {}
        """The names of the entries on the topic, and whether each carries its shot."""
        self._bookmarks: dict[Stream, Bookmark] = {}
        self._format_1: dict[bytes, Position | None] = {}
        """The keys of that format, which kept a copy for each group. A bookmark has no position."""
        self._plan: tuple[LabelState, Iterator[Record]] | None = None

    def topics_in(self, messages: Iterable[Message]) -> set[str]:
        """The ids of the labels topics that these records hold entries of."""
        return {
            copy.entry.position[0]
            for message in messages
            if (self._shared.holds(message, "entry") or self._of_group.holds(message, "entry"))
            and (copy := self._shared.body(message, _Copy))
        }

    def absorb(self, messages: list[Message], labels_topic_id: str) -> None:
        for message in messages:
            key = message.key() or b""
            if self._shared.holds(message, "entry"):
                self._absorb_shared(self._shared.name(message), self._shared.body(message, _Copy))
            elif self._shared.holds(message, "bookmark"):
                self._absorb_bookmark(self._shared.body(message, Bookmark), shared=True)
            elif message.value() is None:
                self._format_1.pop(key, None)
            elif self._of_group.holds(message, "bookmark"):
                self._format_1[key], self._plan = None, None
                self._absorb_bookmark(self._shared.body(message, Bookmark), shared=False)
            elif StateTopic.of_any_group(message, "entry") and (
                copy := self._shared.body(message, _Copy)
            ):
                self._format_1[key], self._plan = copy.entry.position, None
                ours = self._of_group.holds(message, "entry")
                if ours or copy.entry.position[0] == labels_topic_id:
                    self._keep(copy)

    def missing(self, labels_topic_id: str) -> int:
        """Entries of former labels topics that were once applied and are now nowhere."""
        return sum(
            max(0, bookmark.entries - self._store.counts[stream])
            for stream, bookmark in self._bookmarks.items()
            if stream[0] != labels_topic_id
        )

    def next_records(
        self, label_state: LabelState, confirmed: dict[Stream, Bookmark]
    ) -> list[Record]:
        """What brings the topic in line with the store. Call it again once they are written."""
        if self._plan is None or self._plan[0] is not label_state:
            self._plan = label_state, self._entry_records(label_state)
        if records := list(islice(self._plan[1], BATCH)):
            return records
        ahead = {
            stream: ours
            for stream, ours in sorted(confirmed.items(), reverse=True)  # the log's own goes last
            if _progress(ours) > _progress(self._bookmarks.get(stream, Bookmark(stream)))
        }
        self._bookmarks |= ahead
        if ahead:
            return [self._shared.record("bookmark", slashed(s), at) for s, at in ahead.items()]
        entries = self._store.entries
        replaced = (key for key, at in self._format_1.items() if at is None or at in entries)
        keys = list(islice(replaced, BATCH))
        for key in keys:
            del self._format_1[key]
        return [self._shared.tombstone(key) for key in keys]

    def _entry_records(self, label_state: LabelState) -> Iterator[Record]:
        store, copied = self._store, self._copied
        # One entry carries each shot, so a folder that is taught every night is stored once.
        carriers = {label_state.introductions[s] for s in label_state.shots if store.has_shot(s)}
        kept = (entry for entry in label_state.entries if entry.position in store.entries)
        entries = {slashed(entry.position): entry for entry in kept}
        # New entries go first, so that no replica sees a shot erased before it learns why.
        for name in sorted(entries, key=lambda name: name in copied):
            entry = entries[name]
            if copied.get(name) != (carries := entry.position in carriers):
                copied[name], shot = carries, _shot_of(entry) if carries else ""
                copy = _Copy(entry, store.picture(shot), store.embeddings.get(shot))
                yield self._shared.record("entry", name, copy)
        for name in copied.keys() - entries.keys():
            del copied[name]
            yield self._shared.tombstone(self._shared.key("entry", name))

    def _absorb_shared(self, name: str, copy: _Copy | None) -> None:
        before = self._copied.pop(name, None)
        if copy is not None:
            self._copied[name] = bool(copy.picture or copy.embedding)
            if self._copied[name] != before:  # else it is our own record, coming back
                self._keep(copy)
        if self._copied.get(name) != before:
            self._plan = None

    def _keep(self, copy: _Copy) -> None:
        store, shot = self._store, _shot_of(copy.entry)
        store.add_entry(copy.entry)
        if shot and (copy.picture or copy.embedding) and not store.has_shot(shot):
            store.add_shot(shot, copy.picture, copy.embedding)

    def _absorb_bookmark(self, theirs: Bookmark | None, shared: bool) -> None:
        if theirs is None:
            return
        store = self._store
        whole = store.counts[theirs.stream] >= theirs.entries
        if shared or not whole:
            self._bookmarks[theirs.stream] = theirs
        if whole and _progress(theirs) > _progress(store.bookmark(theirs.stream)):
            store.move_bookmark(theirs)


def _progress(bookmark: Bookmark) -> tuple[int, int]:
    return bookmark.next_offset, bookmark.expired
