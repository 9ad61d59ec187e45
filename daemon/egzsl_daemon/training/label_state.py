"""What the labels log adds up to. A pure function of the log, and so the same on every replica."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from egzsl_daemon import limits
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.messages import commands
from egzsl_daemon.messages.commands import CameraSetup, Undo
from egzsl_daemon.model.training_set import TaughtClass
from egzsl_daemon.text import class_key, class_name
from egzsl_daemon.training.camera_setups import patched, with_class_renamed
from egzsl_daemon.training.classes import Classes
from egzsl_daemon.training.entries import Entry, Position, Stream, Teaching, in_order
from egzsl_daemon.training.sessions import Change, Placement, Session, Sessions
from egzsl_daemon.training.spot_checks import SpotCheck, SpotChecks


class OrderedRollback(NamedTuple):
    epoch: int
    """Grows with each rollback. Evolution from an earlier epoch is void."""
    checkpoint: int | None
    position: Position


class LabelState:
    """Read the cached properties only after the last `apply`."""

    def __init__(self, entries: Iterable[Entry], given_classes: Sequence[str] = ()) -> None:
        self.cameras: dict[str, CameraSetup] = {}
        self.paused = False
        self.rollbacks: list[OrderedRollback] = []
        self.refused: dict[Position, str] = {}
        self.introductions: dict[str, Position] = {}
        """The entry that last added each shot, as opposed to repeating or moving it."""
        self.models: defaultdict[str, dict[str, Position]] = defaultdict(dict)
        """For a shot that came as an embedding: each encoder that was named, and where first."""
        self._classes = Classes(given_classes)
        self._sessions = Sessions()
        self._spot_checks = SpotChecks(self._introduction_of)
        self._latest_changes: list[Change] = []
        self._taught_at: dict[Stream, int] = {}
        self._needless: list[Entry] = []
        self.entries = in_order(entries)
        for entry in self.entries:
            self.apply(entry)

    @cached_property
    def classes(self) -> dict[str, TaughtClass]:
        return self._classes.served()

    @property
    def shots(self) -> dict[str, Placement]:
        return self._classes.shots

    @cached_property
    def sessions(self) -> dict[int, Session]:
        """Those that changed something, by number."""
        return {number: each for number, each in self._sessions.all.items() if each.changes}

    @cached_property
    def undoable(self) -> set[int]:
        """The sessions whose undoing would change something."""
        return self._classes.sessions_in_force() | self._spot_checks.sessions_in_force()

    @property
    def open_sessions(self) -> list[Session]:
        return list(self._sessions.open.values())

    @property
    def closed_sessions(self) -> int:
        return self._sessions.closed_through

    @property
    def epoch(self) -> int:
        return self.rollbacks[-1].epoch if self.rollbacks else 0

    @cached_property
    def idle(self) -> dict[Position, bool]:
        """The entries that changed nothing, and whether the log means the same without each."""
        found = [*self._sessions.idle_labels(), *((entry, True) for entry in self._needless)]
        named_a_model = {at for models in self.models.values() for at in models.values()}
        return {
            entry.position: needless and entry.position not in self.refused
            for entry, needless in found
            # The bookmarks of format 1 count every entry.
            if entry.sequence >= 0 and entry.position not in named_a_model
        }

    @cached_property
    def spot_checks(self) -> dict[str, list[SpotCheck]]:
        """By camera, oldest first."""
        return self._spot_checks.outcomes(lambda shot: self.classes[self.shots[shot].class_id].name)

    def session_of_lesson(self, lesson: str) -> Session | None:
        return self._sessions.named.get(lesson)

    def warning(self) -> str | None:
        """A camera may be limited to classes that are yet to be taught, or that are mistyped."""
        keys = {class_key(each.name) for each in self.classes.values()}
        for setup in self.cameras.values():
            for names in (setup.classes, *(region.classes for region in setup.regions.values())):
                if absent := [name for name in names or () if class_key(name) not in keys]:
                    return f"the camera {setup.camera!r} names {absent[0]!r}, which is not a class"
        return None

    def apply(self, entry: Entry) -> None:
        try:
            self._apply(entry)
        except BadInputError as error:
            self.refused[entry.position] = str(error)

    def _apply(self, entry: Entry) -> None:
        if isinstance(entry.record, commands.Forget | commands.Remove | Undo):
            self._refuse_if_order_is_unknown(entry)
        match entry.record:
            case Teaching() as teaching:
                self._teach(entry, teaching)
            case commands.Close() as close:
                if not self._sessions.close(close):
                    self._needless.append(entry)
            case commands.Rename(name, to):
                self._classes.rename(name, to, entry.given)
                self._spot_checks.rename(name, to)
                self.cameras = {
                    camera: with_class_renamed(setup, class_key(name), class_name(to))
                    for camera, setup in self.cameras.items()
                }
            case commands.Forget(name):
                self._classes.forget(name, entry.given)
                self._spot_checks.forget(name)
            case commands.Remove(shot):
                self._classes.remove(shot)
            case commands.Relabel(shot, to):
                self._classes.relabel(shot, to)
            case Undo() as undo:
                self._undo(undo)
            case commands.Rollback(checkpoint):
                # Checkpoints of format 1 hold the entry's clock as their epoch.
                epoch = entry.clock if entry.sequence < 0 else self.epoch + 1
                self.rollbacks.append(OrderedRollback(epoch, checkpoint, entry.position))
            case commands.Pause() | commands.Resume() as switch:
                self.paused = isinstance(switch, commands.Pause)
            case CameraSetup() as setup:
                self._set_up(setup)
            case commands.Patch(camera) as patch:
                self._set_up(patched(self.cameras.get(camera, CameraSetup(camera)), patch))

    def _teach(self, entry: Entry, teaching: Teaching) -> None:
        change, shot = Change(entry), teaching.shot
        if teaching.lesson is None:  # even if it changes nothing, for the sessions' numbers
            self._sessions.add(change, None)
        self._classes.teach(teaching, change)
        if shot and teaching.model:
            self.models[shot].setdefault(teaching.model, entry.position)
        if change.shot and change.taken_from is None:
            self.introductions[change.shot] = entry.position
        if shot and self._spot_checks.add(teaching, change):  # even if the shot was known
            change.class_id = self.shots[shot].class_id
        if change.class_id:
            self._latest_changes.append(change)
            self._taught_at[entry.position[:2]] = entry.sequence
        if teaching.lesson is not None and change.class_id:
            self._sessions.add(change, teaching.lesson)
        elif teaching.lesson is not None:
            self._needless.append(entry)

    def _introduction_of(self, shot: str) -> Position | None:
        return self.introductions[shot] if shot in self.shots else None

    def _undo(self, undo: Undo) -> None:
        sessions, latest = self._sessions, self._latest_changes
        while latest and latest[-1].undone:
            latest.pop()
        if undo.lesson is not None:
            session, which = sessions.named.get(undo.lesson), f" named {undo.lesson!r}"
        else:
            sessions.open.pop(None, None)  # it may well mean the session that is still open
            number = latest[-1].session if latest and undo.session is None else undo.session
            session = sessions.all.get(number or 0)
            which = "" if undo.session is None else f" {number}"
        if session is None or session.undone or not session.changes:
            raise BadInputError(f"there is no learning session{which} to undo")
        session.undone = True
        sessions.open.pop(session.lesson, None)
        self._classes.undo(session.changes)

    def _set_up(self, setup: CameraSetup) -> None:
        if setup.camera not in self.cameras and len(self.cameras) >= limits.CAMERAS:
            raise BadInputError(f"there are {limits.CAMERAS:,} cameras, which is the limit")
        self.cameras[setup.camera] = setup

    def _refuse_if_order_is_unknown(self, entry: Entry) -> None:
        topic, partition, _ = entry.position
        if entry.since is not None and any(
            stream[0] == topic and stream[1] != partition and sequence >= entry.since
            for stream, sequence in self._taught_at.items()
        ):
            raise BadInputError(
                "labels arrived on another partition at the same time, and it might erase ones "
                "that were sent after it; send it again, best to partition 0"
            )
