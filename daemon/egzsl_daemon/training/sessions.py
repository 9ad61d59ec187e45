"""Which records of the log belong to which learning session."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from egzsl_daemon.messages.commands import Close
from egzsl_daemon.training.entries import Entry, Teaching


@dataclass(eq=False)
class Change:
    """What one label did."""

    entry: Entry
    session: int = 0
    class_id: str = ""
    """Empty if it did nothing."""
    added_class: bool = False
    traits: dict[str, Any] = field(default_factory=dict)
    """The description and the background flag, if it changed them."""
    shot: str | None = None
    """If it added or moved one, or said which camera took it."""
    earlier: Placement | None = None
    """Where that shot goes if this is undone."""
    taken_from: str | None = None
    """The name of the class that a moved shot was in."""
    undone: bool = False


class Placement(NamedTuple):
    """The class that a shot is in, and the label that put it there."""

    class_id: str
    change: Change

    @property
    def session(self) -> int:
        return self.change.session

    def source(self) -> tuple[Teaching, Entry] | None:
        """The latest label that names the shot's camera. A correction need not name it again."""
        placed: Placement | None = self
        while placed is not None:
            entry = placed.change.entry
            if isinstance(entry.record, Teaching) and entry.record.camera:
                return entry.record, entry
            placed = placed.change.earlier
        return None


@dataclass(eq=False)
class Session:
    number: int
    lesson: str | None = None
    """The name that its sender gave it."""
    labels: list[Change] = field(default_factory=list)
    undone: bool = False

    @property
    def changes(self) -> list[Change]:
        return [change for change in self.labels if change.class_id]

    @property
    def through(self) -> dict[int, int]:
        """The offset of its last change, by partition."""
        return {change.entry.position[1]: change.entry.position[2] for change in self.changes}


class Sessions:
    """Labels that name a lesson form one session, however far apart they come. All others join
    the one open session without a name, until a `close` or an `undo` ends it."""

    def __init__(self) -> None:
        self.all: dict[int, Session] = {}
        self.named: dict[str, Session] = {}
        self.open: dict[str | None, Session] = {}
        """By lesson."""

    def add(self, change: Change, lesson: str | None) -> None:
        session = self.open.get(lesson) or self.named.get(lesson or "") or self._begin(lesson)
        if session.undone:  # its name is used again, for a lesson that starts from nothing
            session.labels, session.undone = [], False
        self.open[lesson] = session
        session.labels.append(change)
        change.session = session.number

    def close(self, close: Close) -> bool:
        """Says whether it ended any. A later record for the same offsets finds none left."""
        if close.lesson is not None:
            return self.open.pop(close.lesson, None) is not None

        def covers(change: Change) -> bool:
            _, partition, offset = change.entry.position
            return offset <= close.through.get(partition, -1)

        ended = [
            session
            for session in self.open.values()
            if (all if session.lesson else any)(map(covers, session.labels))
        ]
        for session in ended:
            del self.open[session.lesson]
            later = [change for change in session.labels if not covers(change)]
            session.labels = list(filter(covers, session.labels))
            for change in later:
                self.add(change, None)
        return bool(ended)

    @property
    def closed_through(self) -> int:
        """The number up to which every session has ended."""
        return min((session.number - 1 for session in self.open.values()), default=len(self.all))

    def idle_labels(self) -> Iterator[tuple[Entry, bool]]:
        """Each label that did nothing, and whether sessions keep their numbers without it."""
        for session in self.all.values():
            ended = self.open.get(session.lesson) is not session
            for index, change in enumerate(session.labels):
                if not change.class_id:
                    yield change.entry, ended and index > 0

    def _begin(self, lesson: str | None) -> Session:
        session = Session(len(self.all) + 1, lesson)
        self.all[session.number] = session
        if lesson is not None:
            self.named[lesson] = session
        return session
