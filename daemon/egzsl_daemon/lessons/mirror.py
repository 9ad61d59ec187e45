"""The journal's copy on the state topic, from which a box with an empty disk gets its classes.

It is kept whatever the labels topic's retention, since that can be changed at any time.
"""

from itertools import islice

import msgspec
from confluent_kafka import Message

from egzsl_daemon.kafka.outbox import Record
from egzsl_daemon.lessons.entries import Bookmark, Embedding, Entry, Position, Stream, Teaching
from egzsl_daemon.lessons.journal import Journal, slashed
from egzsl_daemon.state.topic import StateTopic

BATCH = 200


class _Copy(msgspec.Struct):
    entry: Entry
    picture: bytes | None = None
    embedding: Embedding | None = None


def _shot_of(entry: Entry) -> str | None:
    return entry.record.shot if isinstance(entry.record, Teaching) else None


class Mirror:
    def __init__(self, journal: Journal, state: StateTopic) -> None:
        self._journal = journal
        self._state = state
        self._copied: set[Position] = set()
        self._bookmarks: dict[Stream, Bookmark] = {}

    def reset(self) -> None:
        """The state topic was made again, so it has none of our records."""
        self._copied.clear()
        self._bookmarks.clear()

    def absorb(self, messages: list[Message]) -> None:
        journal = self._journal
        for copy in self._state.bodies(messages, "entry", _Copy):
            journal.add_entry(copy.entry)
            self._copied.add(copy.entry.position)
            shot = _shot_of(copy.entry)
            if shot and (copy.picture or copy.embedding) and not journal.has_shot(shot):
                journal.add_shot(shot, copy.picture, copy.embedding)
        for theirs in self._state.bodies(messages, "bookmark", Bookmark):
            self._bookmarks[theirs.stream] = theirs
            whole = journal.counts[theirs.stream] >= theirs.entries
            if whole and theirs.next_offset > journal.bookmark(theirs.stream).next_offset:
                journal.move_bookmark(theirs)

    def missing(self, labels_topic_id: str) -> int:
        """Entries of former labels topics that were once applied and are now nowhere."""
        return sum(
            max(0, bookmark.entries - self._journal.counts[stream])
            for stream, bookmark in self._bookmarks.items()
            if stream[0] != labels_topic_id
        )

    def erase(self, shots: set[str]) -> None:
        """Overwrite the copies of these shots, which the journal no longer holds."""
        entries = self._journal.entries
        self._copied = {at for at in self._copied if _shot_of(entries[at]) not in shots}

    def next_records(
        self, confirmed: dict[Stream, Bookmark], introducing: set[Position]
    ) -> list[Record]:
        """What the topic lacks. Call it again once these have been acknowledged."""
        entries = self._journal.entries
        if len(self._copied) < len(entries):
            lacking = list(islice((at for at in entries if at not in self._copied), BATCH))
            self._copied.update(lacking)
            return [
                self._state.record("entry", slashed(at), self._copy(at, at in introducing))
                for at in lacking
            ]
        ahead = {
            stream: ours
            for stream, ours in confirmed.items()
            if ours.next_offset > self._bookmarks.get(stream, Bookmark(stream, 0)).next_offset
        }
        self._bookmarks |= ahead
        return [self._state.record("bookmark", slashed(s), ours) for s, ours in ahead.items()]

    def _copy(self, position: Position, with_shot: bool) -> _Copy:
        entry = self._journal.entries[position]
        # A folder that is taught again every night must not store its pictures again.
        if with_shot and (shot := _shot_of(entry)):
            return _Copy(entry, self._journal.picture(shot), self._journal.embeddings.get(shot))
        return _Copy(entry)
