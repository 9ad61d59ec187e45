"""The labels log in the form in which it is stored, on disk and on the state topic."""

from collections.abc import Iterable

import msgspec

from egzsl_daemon.messages.commands import Command, Op

Stream = tuple[str, int]
"""A topic's id and one of its partitions."""
Position = tuple[str, int, int]
"""A stream and an offset."""


class Teaching(Op, frozen=True):
    """A shot or, without one, a class by name."""

    label: str
    shot: str | None = None
    description: str | None = None
    background: bool | None = None
    lesson: str | None = None
    camera: str | None = None
    model: str | None = None
    """The encoder that the sender named, for a shot that came as an embedding."""
    region: str | None = None
    answered: str | None = None
    """For a spot check: the class that the daemon had answered."""
    taken: int | None = None


class Entry(msgspec.Struct, frozen=True):
    """A record of the log. The defaults are what an entry of format 1 means."""

    position: Position
    clock: int
    """Above that of every entry known before it, so a topic sorts after the one it replaces."""
    record: Teaching | Command
    sequence: int = -1
    """Its offset on partition 0, which is the order of the log. Format 1 went by `clock`."""
    timestamp: int = 0
    """The sender's time in milliseconds. It is shown to people, and decides nothing."""
    given: bool = True
    """When it was first read, --classes held the class that it names."""
    since: int | None = None
    """For a record from another partition: it may be older than any from this sequence on."""


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    by_topic: dict[str, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: (entry.clock, entry.position)):
        by_topic.setdefault(entry.position[0], []).append(entry)
    return [entry for topic in by_topic.values() for entry in _in_sequence(topic)]


def _in_sequence(topic: list[Entry]) -> list[Entry]:
    """Format 1 comes first, but for what an old replica read after an upgraded one had begun."""
    upgraded_at = min((entry.sequence for entry in topic if entry.sequence >= 0), default=2**63)

    def sequence(entry: Entry) -> int:
        _, partition, offset = entry.position
        return offset if partition == 0 and offset > upgraded_at else entry.sequence

    return sorted(topic, key=sequence)


class Embedding(msgspec.Struct, frozen=True):
    made_by: str
    """The encoder's fingerprint or, for a shot that arrived as an embedding, its model's name."""
    vector: bytes
    served_by: str | None = None
    """For one that arrived so: the group that could use it, or empty. Format 1 did not say."""


class Bookmark(msgspec.Struct, frozen=True):
    """How far a stream has been read."""

    stream: Stream
    next_offset: int = 0
    entries: int = 0
    """How many entries before `next_offset` had an effect, so a reader can tell if it has them."""
    expired: int = 0
