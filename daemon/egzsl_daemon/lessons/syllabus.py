"""What the labels log adds up to. A pure function of the log, and so the same on every replica."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from msgspec import structs

from egzsl_daemon import limits
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.learning.curriculum import TaughtClass
from egzsl_daemon.lessons.entries import Entry, Position, Teaching
from egzsl_daemon.messages import commands
from egzsl_daemon.messages.commands import CameraSetup, Close, Undo
from egzsl_daemon.text import class_key, class_name


class Placement(NamedTuple):
    class_id: str
    session: int


@dataclass
class Session:
    """What one learning session changed."""

    number: int
    timestamp: int
    shots: dict[str, Placement | None] = field(default_factory=dict)
    """Each with its place before."""
    classes: list[str] = field(default_factory=list)
    """The ids of those that it added."""
    traits: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The descriptions and background flags that it set, by class id."""
    through: dict[int, int] = field(default_factory=dict)
    """The offset of its last change, by partition."""
    undone: bool = False


class Syllabus:
    def __init__(self, entries: Iterable[Entry], given_classes: Sequence[str] = ()) -> None:
        self.classes: dict[str, TaughtClass] = {}
        self.shots: dict[str, Placement] = {}
        self.sessions: dict[int, Session] = {}
        self.cameras: dict[str, CameraSetup] = {}
        self.paused = False
        self.epoch = 0
        """The clock of the latest rollback. Evolution from an earlier epoch is void."""
        self.rollback_to: int | None = None
        self.refused: dict[Position, str] = {}
        self.introducing: set[Position] = set()
        """The entries that added a shot, as opposed to repeating or moving one."""
        self._ids: dict[str, str] = {}
        self._lives: Counter[str] = Counter()

        for name in given_classes:
            self._class_named(name, session=0)
        ordered = sorted(entries, key=lambda entry: (entry.clock, entry.position))
        session_of, self.closed_sessions, self.unclosed = _number_sessions(ordered)
        for entry in ordered:
            try:
                self._apply(entry, session_of.get(entry.position, 0))
            except BadInputError as error:
                self.refused[entry.position] = str(error)

    def warning(self) -> str | None:
        """A camera may be limited to classes that are yet to be taught, or that are mistyped."""
        for setup in self.cameras.values():
            for names in (setup.classes, *(region.classes for region in setup.regions.values())):
                if absent := [name for name in names or () if class_key(name) not in self._ids]:
                    return f"the camera {setup.camera!r} names {absent[0]!r}, which is not a class"
        return None

    def _apply(self, entry: Entry, session: int) -> None:
        match entry.record:
            case Teaching() as teaching:
                current = self.sessions.get(session) or Session(session, entry.clock // 1000)
                if teaching.shot not in self.shots:
                    self.introducing.add(entry.position)
                if self._teach(teaching, current):
                    current.through[entry.position[1]] = entry.position[2]
                    self.sessions[session] = current
            case commands.Rename(name, to):
                self._rename(self._existing(name), class_name(to))
            case commands.Forget(name):
                self._forget(self._existing(name))
            case commands.Remove(shot):
                self._placement(shot)
                del self.shots[shot]
            case commands.Relabel(shot, to):
                taught_in = self._placement(shot).session
                self.shots[shot] = Placement(self._class_named(to, taught_in).id, taught_in)
            case Undo(number):
                self._undo(self._undoable(number))
            case commands.Rollback(checkpoint):
                self.epoch, self.rollback_to = entry.clock, checkpoint
            case commands.Pause() | commands.Resume() as switch:
                self.paused = isinstance(switch, commands.Pause)
            case CameraSetup() as setup:
                if setup.camera not in self.cameras and len(self.cameras) >= limits.CAMERAS:
                    raise BadInputError(f"there are {limits.CAMERAS:,} cameras, which is the limit")
                self.cameras[setup.camera] = setup

    def _teach(self, teaching: Teaching, session: Session) -> bool:
        """Says whether anything changed."""
        before = self.classes.get(self._ids.get(class_key(teaching.label), ""))
        taught = self._class_named(teaching.label, session.number)
        if before is None:
            session.classes.append(taught.id)
        said: dict[str, Any] = {
            "description": teaching.description,
            "background": teaching.background,
        }
        if traits := {k: v for k, v in said.items() if v not in (None, getattr(taught, k))}:
            self.classes[taught.id] = taught = replace(taught, **traits)
            session.traits.setdefault(taught.id, {}).update(traits)
        placed = self.shots.get(teaching.shot or "")
        if teaching.shot is None or (placed and placed.class_id == taught.id):
            return taught != before
        self.shots.pop(teaching.shot, None)  # a later label corrects an earlier one
        self.shots[teaching.shot] = Placement(taught.id, session.number)
        session.shots.setdefault(teaching.shot, placed)
        return True

    def _class_named(self, name: str, session: int) -> TaughtClass:
        name = class_name(name)
        key = class_key(name)
        if key not in self._ids:
            if len(self.classes) >= limits.CLASSES:
                raise BadInputError(f"there are {limits.CLASSES:,} classes, which is the limit")
            self._lives[key] += 1
            class_id = self._ids[key] = f"{key}/{self._lives[key]}"
            self.classes[class_id] = TaughtClass(class_id, name, session=session)
        return self.classes[self._ids[key]]

    def _rename(self, taught: TaughtClass, name: str) -> None:
        old, new = class_key(taught.name), class_key(name)
        if new != old and new in self._ids:
            other = self.classes[self._ids[new]]
            # A user who renames a class may well update --classes to match.
            if other.session != 0 or self._has_shots(other):
                raise BadInputError(f"there is a class named {other.name!r} already")
            self._forget(other)
        del self._ids[old]
        self._ids[new] = taught.id
        self.classes[taught.id] = replace(taught, name=name)

        def renamed(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
            return names and tuple(name if class_key(each) == old else each for each in names)

        for camera, setup in self.cameras.items():
            regions = {
                key: structs.replace(region, classes=renamed(region.classes))
                for key, region in setup.regions.items()
            }
            self.cameras[camera] = structs.replace(
                setup, classes=renamed(setup.classes), regions=regions
            )

    def _forget(self, taught: TaughtClass) -> None:
        del self.classes[taught.id], self._ids[class_key(taught.name)]
        self.shots = {shot: at for shot, at in self.shots.items() if at.class_id != taught.id}

    def _undo(self, session: Session) -> None:
        session.undone = True
        for shot, earlier in session.shots.items():
            if shot not in self.shots or self.shots[shot].session != session.number:
                continue
            while earlier and self.sessions[earlier.session].undone:
                earlier = self.sessions[earlier.session].shots[shot]
            if earlier and earlier.class_id in self.classes:
                self.shots[shot] = earlier
            else:
                del self.shots[shot]
        standing = [each for each in self.sessions.values() if not each.undone]
        for class_id in session.traits.keys() & self.classes.keys():
            traits: dict[str, Any] = {"description": "", "background": False}
            for each in standing:
                traits |= each.traits.get(class_id, {})
            self.classes[class_id] = replace(self.classes[class_id], **traits)
        in_use = {placement.class_id for placement in self.shots.values()}
        in_use.update(*(each.traits for each in standing))
        for taught in list(self.classes.values()):
            origin = self.sessions.get(taught.session)
            if origin and origin.undone and taught.id not in in_use:
                self._forget(taught)

    def _undoable(self, number: int | None) -> Session:
        standing = {key: session for key, session in self.sessions.items() if not session.undone}
        chosen = max(standing, default=0) if number is None else number
        if chosen not in standing:
            which = "" if number is None else f" {number}"
            raise BadInputError(f"there is no learning session{which} to undo")
        return standing[chosen]

    def _existing(self, name: str) -> TaughtClass:
        if class_key(name) not in self._ids:
            raise BadInputError(f"there is no class named {name!r}")
        return self.classes[self._ids[class_key(name)]]

    def _placement(self, shot: str) -> Placement:
        if shot not in self.shots:
            raise BadInputError(f"there is no shot with the id {shot!r}")
        return self.shots[shot]

    def _has_shots(self, taught: TaughtClass) -> bool:
        return any(placement.class_id == taught.id for placement in self.shots.values())


def _number_sessions(ordered: list[Entry]) -> tuple[dict[Position, int], int, list[Entry]]:
    """Each teaching's session, the count of closed sessions, and the teachings of the open one."""
    session_of: dict[Position, int] = {}
    closed = 0
    unclosed: list[Entry] = []
    for entry in ordered:
        match entry.record:
            case Teaching():
                unclosed.append(entry)
                continue
            case Close(through):
                covered = [e for e in unclosed if e.position[2] <= through.get(e.position[1], -1)]
            case Undo():  # it may well mean the session that is still open
                covered = unclosed
            case _:
                continue
        if covered:  # a later record for the same offsets finds nothing left to close
            closed += 1
            session_of |= {teaching.position: closed for teaching in covered}
            unclosed = [teaching for teaching in unclosed if teaching.position not in session_of]
    session_of |= {teaching.position: closed + 1 for teaching in unclosed}
    return session_of, closed, unclosed
