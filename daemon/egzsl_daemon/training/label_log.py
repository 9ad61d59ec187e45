"""Reads the labels topic, and its copy on the state topic, into the label store."""

from collections.abc import Callable, Mapping, Sequence

from confluent_kafka import Message
from msgspec.structs import replace

from egzsl_daemon.errors import BadInputError
from egzsl_daemon.kafka.admin import TopicAdmin
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.reader import position, timestamp
from egzsl_daemon.messages.commands import CameraSetup, Command, Forget, Rename, Rollback
from egzsl_daemon.messages.labels import Label, parse_label
from egzsl_daemon.messages.payload import headers_of
from egzsl_daemon.messages.record import Record
from egzsl_daemon.text import class_key
from egzsl_daemon.training.entries import Entry, Position, Stream, Teaching
from egzsl_daemon.training.forwarding import FAULT_HEADER, FirstOffset, forwarded, origin_of
from egzsl_daemon.training.label_changelog import LabelChangelog
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.label_store import LabelStore
from egzsl_daemon.training.shots import ShotIntake

POLL_SECONDS = 0.1
BATCH = 64


class LabelLog:
    """It only reads. What to write is left in `rejected`, `forwards` and `changelog`."""

    def __init__(
        self,
        kafka: KafkaConfig,
        store: LabelStore,
        shots: ShotIntake,
        given_classes: Sequence[str] = (),
        on_state: Callable[[list[Message]], None] = lambda _: None,
        on_new_topic: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_new_topic` runs before anything is taken from a topic that has not been seen yet."""
        self.changelog = LabelChangelog(kafka, store)
        self.rejected: list[tuple[Position, str]] = []
        self.forwards: list[Record] = []
        self.new_rollbacks: set[Position] = set()
        """Those that no replica had read before this one."""
        self.topic_id = ""
        self._topic = kafka.topics.labels
        self._topic_admin = TopicAdmin(kafka.cluster)
        self._store = store
        self._shots = shots
        self._given_classes = given_classes
        self._given_keys = set(map(class_key, given_classes))
        self._on_state = on_state
        self._on_new_topic = on_new_topic
        self._state = kafka.reader(kafka.topics.state)
        self._labels = kafka.reader(self._topic, lambda *stream: store.bookmark(stream).next_offset)
        self._state_id = self._checked_for_expiry = ""
        self._unjudged: set[Position] = set()
        self._forwarded: dict[int, int] = {}
        self._idle_at: int | None = None
        self._end = self._max_bytes = 0
        self._so_far: LabelState | None = None
        """The log up to the record being read. Only a region's shot needs it."""

    @property
    def caught_up(self) -> bool:
        return self._state.caught_up and self._checked_for_expiry == self.topic_id != ""

    @property
    def forwarding(self) -> bool:
        """Records of other partitions are on their way to the log."""
        return any(map(self._is_forwarding, self._forwarded))

    @property
    def through(self) -> dict[int, int]:
        """The last offset read, by partition."""
        marks = self._store.bookmarks.items()
        return {p: mark.next_offset - 1 for (id, p), mark in marks if id == self.topic_id}

    @property
    def lost(self) -> int:
        """Records that were deleted before anyone read them, or whose every copy is gone."""
        expired = sum(bookmark.expired for bookmark in self._store.bookmarks.values())
        return expired + self.changelog.missing(self.topic_id)

    def read(self) -> bool:
        """Read a little, and say if there may be more. Raises UnavailableError."""
        if (self._state.facts or self._state.refresh()).id != self._state_id:
            self._follow_topics()
        # The copy comes first: it has the shots already encoded, and what has since expired.
        messages = self._state.poll(BATCH, 0 if self._state.caught_up else POLL_SECONDS)
        if self._state.facts and self._state.facts.id != self._state_id:
            return True  # a reader returns nothing as it moves to a new topic
        self.changelog.absorb(messages, self.topic_id)
        self._on_state(messages)
        if not self._state.caught_up:
            return True
        return self._read_labels(0 if messages else POLL_SECONDS) or bool(messages)

    def label_state(self) -> LabelState:
        label_state = LabelState(self._store.entries.values(), self._given_classes)
        refused = label_state.refused
        self.rejected += [(at, why) for at, why in refused.items() if at in self._unjudged]
        self._unjudged.clear()
        self._so_far = None
        return label_state

    def close(self) -> None:
        self._state.close()
        self._labels.close()

    def _follow_topics(self) -> None:
        self._on_new_topic()
        state_id, labels_id = self._state.refresh().id, self._topic_admin.describe(self._topic).id
        if state_id != self._state_id:
            self.changelog.reset()
        if labels_id != self.topic_id:
            old = self._store.bookmark((self.topic_id, 0))
            if self._end > old.next_offset:  # deleted with their topic
                unread = self._end - old.next_offset
                self._store.move_bookmark(replace(old, expired=old.expired + unread))
            self._forwarded, self._idle_at, self._end, self._so_far = {}, None, 0, None
        self._max_bytes = self._topic_admin.largest_value(self._topic)
        self._state_id, self.topic_id = state_id, labels_id

    def _read_labels(self, timeout: float) -> bool:
        if (self._labels.facts or self._labels.refresh()).id != self.topic_id:
            self._labels.refresh()
            self._follow_topics()
            return True
        messages, facts = self._labels.poll(BATCH, timeout), self._labels.facts
        if facts is None or facts.id != self.topic_id:
            return True
        if self._idle_at is None or (self._labels.caught_up and not messages):
            self._idle_at = self._store.bookmark((facts.id, 0)).next_offset
        for message in messages:
            partition, offset = position(message)
            if partition == 0:
                self._take(message)
            elif offset >= self._store.bookmark((facts.id, partition)).next_offset:
                copy = forwarded(message, self._topic.name, self._idle_at, self._max_bytes)
                self.forwards.append(copy)
                self._forwarded[partition] = offset
        if messages:
            self._end = self._labels.bounds(0, cached=True)[1]
        if self._labels.caught_up and self._checked_for_expiry != facts.id:
            for partition in range(facts.partitions):
                if not self._is_forwarding(partition):
                    first = self._labels.bounds(partition)[0]
                    self._advance((facts.id, partition), first, first)
            self._checked_for_expiry = facts.id
        # Transaction markers that have been passed must not count as lost when they expire.
        for partition, offset in self._labels.next_offsets.items() if self.caught_up else ():
            if not self._is_forwarding(partition):
                self._advance((facts.id, partition), offset)
        return bool(messages)

    def _take(self, message: Message) -> None:
        sequence, fault = position(message)[1], None
        try:
            origin = origin_of(message)
        except BadInputError as error:
            origin, fault = FirstOffset(0, sequence), str(error)
        places = {(self.topic_id, 0): sequence, (self.topic_id, origin.partition): origin.offset}
        for stream, offset in places.items():
            self._advance(stream, offset)
        if any(at < self._store.bookmark(stream).next_offset for stream, at in places.items()):
            self._so_far = None  # another replica has been through it for us
        elif fault:
            self.rejected.append(((self.topic_id, 0, sequence), fault))
        else:
            self._admit(message, origin)
        for stream, offset in places.items():
            bookmark = self._store.bookmark(stream)
            if offset >= bookmark.next_offset:
                self._store.move_bookmark(replace(bookmark, next_offset=offset + 1))

    def _admit(self, message: Message, origin: FirstOffset) -> None:
        store, here = self._store, (self.topic_id, origin.partition, origin.offset)
        try:
            entry = store.entries.get(here) or self._entry(message, here, origin.since)
        except BadInputError as error:
            self.rejected.append((here, str(error)))
            return
        store.add_entry(entry)
        self._unjudged.add(here)
        if self._so_far is not None:
            self._so_far.apply(entry)
        if isinstance(entry.record, Rollback):
            self.new_rollbacks.add(here)
        if isinstance(entry.record, Teaching) and (why := self._shots.misfit(entry.record)):
            self.rejected.append((here, why))

    def _entry(self, message: Message, here: Position, since: int | None) -> Entry:
        if why := headers_of(message).get(FAULT_HEADER):
            raise BadInputError(why[:500].decode(errors="replace"))
        parsed, sequence, time = parse_label(message), position(message)[1], timestamp(message)
        if isinstance(parsed, Label):
            cameras = self._cameras_before(sequence) if parsed.region else {}
            record: Teaching | Command = self._shots.admit(parsed, cameras)
        else:
            record = parsed
        clock = max(min(time * 1000, 2**62), self._store.clock + 1)
        given = isinstance(parsed, Forget | Rename) and class_key(parsed.name) in self._given_keys
        return Entry(here, clock, record, sequence, time, given, since)

    def _cameras_before(self, sequence: int) -> Mapping[str, CameraSetup]:
        if self._so_far is None:
            entries = self._store.entries.values()
            before = (e for e in entries if e.position[0] != self.topic_id or e.sequence < sequence)
            self._so_far = LabelState(before, self._given_classes)
        return self._so_far.cameras

    def _advance(self, stream: Stream, offset: int, first: int | None = None) -> None:
        """Move a bookmark over offsets that gave no record, and count those that expired."""
        bookmark = self._store.bookmark(stream)
        if offset > bookmark.next_offset or stream not in self._store.bookmarks:
            first = self._labels.bounds(stream[1], cached=True)[0] if first is None else first
            gone = range(bookmark.next_offset, min(first, offset))
            known = self._store.entries if gone else ()
            saved = sum(at[:2] == stream and at[2] in gone for at in known)
            expired = bookmark.expired + len(gone) - saved
            self._store.move_bookmark(replace(bookmark, next_offset=offset, expired=expired))

    def _is_forwarding(self, partition: int) -> bool:
        done = self._store.bookmark((self.topic_id, partition)).next_offset
        return self._forwarded.get(partition, -1) >= done
