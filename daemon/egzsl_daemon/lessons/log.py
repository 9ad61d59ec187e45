"""Reads the labels topic, and its copy on the state topic, into the journal."""

from collections.abc import Callable, Sequence

from confluent_kafka import Message
from msgspec.structs import replace

from egzsl_daemon.errors import BadInputError
from egzsl_daemon.kafka.reader import position, timestamp
from egzsl_daemon.kafka.site import Site
from egzsl_daemon.lessons.entries import Entry, Position, Stream, Teaching
from egzsl_daemon.lessons.journal import Journal
from egzsl_daemon.lessons.mirror import Mirror
from egzsl_daemon.lessons.shots import Shots
from egzsl_daemon.lessons.syllabus import Syllabus
from egzsl_daemon.messages.commands import CameraSetup, Command
from egzsl_daemon.messages.labels import Label, parse_label
from egzsl_daemon.state.topic import StateTopic

POLL_SECONDS = 0.1
BATCH = 64


class LabelsLog:
    """It only reads. What should be written in reply is left in `rejected` and `mirror`."""

    def __init__(
        self,
        site: Site,
        journal: Journal,
        shots: Shots,
        given_classes: Sequence[str] = (),
        on_state: Callable[[list[Message]], None] = lambda _: None,
    ) -> None:
        self.mirror = Mirror(journal, StateTopic(site))
        self.rejected: list[tuple[Position, str]] = []
        self._journal = journal
        self._shots = shots
        self._given_classes = given_classes
        self._on_state = on_state
        self._state = site.reader(site.topics.state)
        self._labels = site.reader(
            site.topics.labels, lambda *stream: journal.bookmark(stream).next_offset
        )
        self._state_id = self._labels_id = self._checked_for_expiry = ""
        self._unjudged: set[Position] = set()
        self._cameras: dict[str, CameraSetup] | None = None

    @property
    def caught_up(self) -> bool:
        return self._state.caught_up and self._checked_for_expiry == self._labels_id != ""

    @property
    def through(self) -> dict[int, int]:
        """The last offset read, by partition."""
        marks = self._journal.bookmarks.items()
        return {p: mark.next_offset - 1 for (id, p), mark in marks if id == self._labels_id}

    @property
    def lost(self) -> int:
        """Records that expired before anyone read them, or whose every copy is gone."""
        expired = sum(bookmark.expired for bookmark in self._journal.bookmarks.values())
        return expired + self.mirror.missing(self._labels_id)

    def read(self) -> bool:
        """Read a little, and say if there may be more. Raises UnavailableError."""
        # The copy comes first: it has the shots already encoded, and what has since expired.
        messages = self._state.poll(BATCH, 0 if self._state.caught_up else POLL_SECONDS)
        if self._state.facts and self._state.facts.id != self._state_id:
            self._state_id = self._state.facts.id
            self.mirror.reset()
        self.mirror.absorb(messages)
        self._on_state(messages)
        if not self._state.caught_up:
            return True
        return self._read_labels(0 if messages else POLL_SECONDS) or bool(messages)

    def syllabus(self) -> Syllabus:
        syllabus = Syllabus(self._journal.entries.values(), self._given_classes)
        self.rejected += [(at, why) for at, why in syllabus.refused.items() if at in self._unjudged]
        self._unjudged.clear()
        self._cameras = dict(syllabus.cameras)
        return syllabus

    def close(self) -> None:
        self._state.close()
        self._labels.close()

    def _read_labels(self, timeout: float) -> bool:
        messages, facts = self._labels.poll(BATCH, timeout), self._labels.facts
        assert facts is not None
        self._labels_id = facts.id
        for message in messages:
            self._take(message)
        if self._labels.caught_up and self._checked_for_expiry != facts.id:
            for partition in range(facts.partitions):
                self._skip_expired((facts.id, partition), self._labels.bounds(partition)[0])
            self._checked_for_expiry = facts.id
        return bool(messages)

    def _take(self, message: Message) -> None:
        journal = self._journal
        partition, offset = position(message)
        stream, here = (self._labels_id, partition), (self._labels_id, partition, offset)
        if offset > journal.bookmark(stream).next_offset:
            self._skip_expired(stream, min(offset, self._labels.bounds(partition, cached=True)[0]))
        bookmark = journal.bookmark(stream)
        if offset < bookmark.next_offset:  # another replica has been through it for us
            return
        try:
            if here not in journal.entries:
                clock = max(timestamp(message) * 1000, bookmark.clock + 1)
                journal.add_entry(Entry(here, min(clock, 2**62 + offset), self._record(message)))
            self._unjudged.add(here)
            clock = journal.entries[here].clock
            bookmark = replace(bookmark, clock=clock, entries=bookmark.entries + 1)
        except BadInputError as error:
            self.rejected.append((here, str(error)))
        journal.move_bookmark(replace(bookmark, next_offset=offset + 1))

    def _record(self, message: Message) -> Teaching | Command:
        parsed = parse_label(message, self._shots.space)
        if isinstance(parsed, CameraSetup):
            self._cameras = None
        if not isinstance(parsed, Label):
            return parsed
        if parsed.region is not None and self._cameras is None:
            self.syllabus()
        return self._shots.admit(parsed, self._cameras or {})

    def _skip_expired(self, stream: Stream, first_offset: int) -> None:
        bookmark = self._journal.bookmark(stream)
        gone = range(bookmark.next_offset, first_offset)
        if gone:
            saved = sum(at[:2] == stream and at[2] in gone for at in self._journal.entries)
            self._journal.move_bookmark(
                replace(
                    bookmark,
                    next_offset=first_offset,
                    entries=bookmark.entries + saved,
                    expired=bookmark.expired + len(gone) - saved,
                )
            )
