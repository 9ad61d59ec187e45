"""The labels log in the form in which it is stored, on disk and on the state topic."""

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


class Entry(msgspec.Struct, frozen=True):
    position: Position
    clock: int
    """The record's time in microseconds, raised where needed to follow the record before it.

    Sorting by it merges partitions by timestamp and keeps the order within each.
    """
    record: Teaching | Command


class Embedding(msgspec.Struct, frozen=True):
    made_by: str
    """The encoder's fingerprint or, for a shot that arrived as an embedding, its model's name."""
    vector: bytes


class Bookmark(msgspec.Struct, frozen=True):
    """How far a stream has been read."""

    stream: Stream
    clock: int
    next_offset: int = 0
    entries: int = 0
    """How many entries lie before `next_offset`, so that a reader can tell if it has them all."""
    expired: int = 0
