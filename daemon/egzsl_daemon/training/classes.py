"""The classes and shots that the log has taught, and the names that --classes lays over them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from egzsl_daemon import limits
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.model.training_set import TaughtClass
from egzsl_daemon.text import class_key, class_name
from egzsl_daemon.training.entries import Teaching
from egzsl_daemon.training.sessions import Change, Placement


@dataclass
class _Class:
    id: str
    name: str
    origin: Change
    described_by: list[Change] = field(default_factory=list)

    @property
    def traits(self) -> dict[str, Any]:
        said = (change.traits.items() for change in self.described_by if not change.undone)
        return {"description": "", "background": False} | {k: v for each in said for k, v in each}


class Classes:
    """Nothing that happens to a class of the log, or to a shot, depends on the given names."""

    def __init__(self, given: Sequence[str]) -> None:
        self.shots: dict[str, Placement] = {}
        self._by_id: dict[str, _Class] = {}
        self._ids: dict[str, str] = {}
        self._lives: Counter[str] = Counter()
        self.given: dict[str, str] = {}
        """The names from --classes by their keys, as the log has renamed and forgotten them."""
        for name in given:
            self.given.setdefault(class_key(name), class_name(name))
        self._renamed_given: set[str] = set()

    def served(self) -> dict[str, TaughtClass]:
        """By id, the given ones first. One that is not taught yet has the id it would get."""
        taught = {
            each.id: TaughtClass(each.id, each.name, session=each.origin.session, **each.traits)
            for each in self._by_id.values()
        }
        given = {}
        for key, name in self.given.items():
            id = self._ids.get(key, f"{key}/{self._lives[key] + 1}")
            given[id] = replace(taught.pop(id, TaughtClass(id, name)), name=name, session=0)
        return given | taught

    def teach(self, teaching: Teaching, change: Change) -> None:
        """Fills `change` in."""
        placed = self.shots.get(teaching.shot or "")
        if teaching.shot and not placed and len(self.shots) >= limits.SHOTS:
            raise BadInputError(f"there are {limits.SHOTS:,} shots, which is the limit")
        taught = self._named(teaching.label, change)
        change.added_class = taught.origin is change
        said = {"description": teaching.description, "background": teaching.background}
        change.traits = {k: v for k, v in said.items() if v is not None and v != taught.traits[k]}
        if change.traits:
            taught.described_by.append(change)
        if teaching.shot and not (placed and _says_the_same(teaching, taught, placed)):
            change.shot, change.earlier = teaching.shot, placed
            change.taken_from = self._by_id[placed.class_id].name if placed else None
            self.shots.pop(teaching.shot, None)  # a later label corrects an earlier one
            self.shots[teaching.shot] = Placement(taught.id, change)
        if change.added_class or change.traits or change.shot:
            change.class_id = taught.id

    def rename(self, name: str, to: str, was_given: bool) -> None:
        to = class_name(to)
        old, new = self._key_of(name, was_given), class_key(to)
        if new != old and new in self._ids:
            other = self._by_id[self._ids[new]]
            raise BadInputError(f"there is a class named {other.name!r} already")
        if old in self._ids:
            self._ids[new] = self._ids.pop(old)
            self._by_id[self._ids[new]].name = to
        renamed = ((new, to) if key in (old, new) else (key, n) for key, n in self.given.items())
        self.given = dict(renamed)
        self._renamed_given.add(new)

    def forget(self, name: str, was_given: bool) -> None:
        key = self._key_of(name, was_given)
        self.given.pop(key, None)
        if key in self._ids:
            gone = self._by_id.pop(self._ids.pop(key)).id
            self.shots = {shot: at for shot, at in self.shots.items() if at.class_id != gone}

    def remove(self, shot: str) -> None:
        self._placement(shot)
        del self.shots[shot]

    def relabel(self, shot: str, to: str) -> None:
        placed = self._placement(shot)
        self.shots[shot] = placed._replace(class_id=self._named(to, placed.change).id)

    def undo(self, changes: list[Change]) -> None:
        before = {change.shot: change.earlier for change in reversed(changes)}
        for change in changes:
            # A shot that was removed and sent again goes back to where the session found it.
            change.undone, change.earlier = True, change.earlier or before[change.shot]
        for shot in self.shots.keys() & before.keys():
            placed: Placement | None = self.shots[shot]
            while placed and placed.change.undone:
                placed = placed.change.earlier
            if placed and placed.class_id in self._by_id:
                self.shots[shot] = placed
            else:
                del self.shots[shot]
        for taught in self._unused():
            if taught.origin.undone:
                del self._by_id[taught.id], self._ids[class_key(taught.name)]

    def sessions_in_force(self) -> set[int]:
        """Those that some served class, description or shot still comes from."""
        changes = [placed.change for placed in self.shots.values()]
        changes += [c.origin for c in self._unused() if class_key(c.name) not in self.given]
        for taught in self._by_id.values():
            standing = [change for change in taught.described_by if not change.undone]
            changes += {trait: change for change in standing for trait in change.traits}.values()
        return {change.session for change in changes if not change.undone}

    def _unused(self) -> list[_Class]:
        with_shots = {placed.class_id for placed in self.shots.values()}
        return [
            each
            for each in self._by_id.values()
            if each.id not in with_shots and all(change.undone for change in each.described_by)
        ]

    def _named(self, name: str, origin: Change) -> _Class:
        name = class_name(name)
        key = class_key(name)
        if key not in self._ids:
            if len(self._by_id) >= limits.CLASSES:
                raise BadInputError(f"there are {limits.CLASSES:,} classes, which is the limit")
            self._lives[key] += 1
            id = self._ids[key] = f"{key}/{self._lives[key]}"
            self._by_id[id] = _Class(id, name, origin)
        return self._by_id[self._ids[key]]

    def _key_of(self, name: str, was_given: bool) -> str:
        """A command that was refused stays refused, whatever --classes says later."""
        key = class_key(name)
        if key in self._ids or (key in self.given and (was_given or key in self._renamed_given)):
            return key
        raise BadInputError(f"there is no class named {name!r}")

    def _placement(self, shot: str) -> Placement:
        if shot not in self.shots:
            raise BadInputError(f"there is no shot with the id {shot!r}")
        return self.shots[shot]


def _says_the_same(teaching: Teaching, taught: _Class, placed: Placement) -> bool:
    source = placed.source()
    return placed.class_id == taught.id and teaching.camera in (None, source and source[0].camera)
