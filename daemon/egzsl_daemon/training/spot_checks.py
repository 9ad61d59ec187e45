"""Each camera's accuracy, from what people said of answers that were drawn at random.

A spot check is a shot whose label also names the class that the daemon had answered. The truth is
the class that the shot is in now, so moving the shot mends the check, and erasing it ends it.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from egzsl_daemon.monitoring.status import CameraAccuracy
from egzsl_daemon.text import class_key
from egzsl_daemon.training.entries import Position, Teaching
from egzsl_daemon.training.sessions import Change

LATEST, MAX_AGE_SECONDS = 100, 30 * 86_400
FEWEST = 10
Z = 1.96  # for a confidence of 95%


class SpotCheck(NamedTuple):
    checked_at: float
    right: bool


@dataclass
class _Check:
    camera: str
    answered: str
    """A class's key, since a class that --classes names has no id in the log."""
    change: Change
    introduction: Position
    """Of its shot. One that is erased and taught again has another."""


class SpotChecks:
    def __init__(self, introduction_of: Callable[[str], Position | None]) -> None:
        """`introduction_of` gives the entry that added a shot, or None if the shot is gone."""
        self._introduction_of = introduction_of
        self._by_shot: dict[str, _Check] = {}  # oldest first

    def add(self, teaching: Teaching, change: Change) -> bool:
        """Says whether the label counts as a check. A shot counts once."""
        shot = teaching.shot or ""
        if not teaching.answered or self._stands(shot):
            return False
        if introduction := self._introduction_of(shot):
            self._by_shot.pop(shot, None)
            answered = class_key(teaching.answered)
            self._by_shot[shot] = _Check(teaching.camera or "", answered, change, introduction)
        return introduction is not None

    def rename(self, name: str, to: str) -> None:
        for check in self._by_shot.values():
            if check.answered == class_key(name):
                check.answered = class_key(to)

    def forget(self, name: str) -> None:
        """The class's right answers go with its shots, so its wrong ones must go too."""
        checks = self._by_shot.items()
        self._by_shot = {shot: each for shot, each in checks if each.answered != class_key(name)}

    def sessions_in_force(self) -> set[int]:
        return {each.change.session for shot, each in self._by_shot.items() if self._stands(shot)}

    def outcomes(self, class_of: Callable[[str], str]) -> dict[str, list[SpotCheck]]:
        """By camera, oldest first. `class_of` names the class that a shot is in."""
        found = defaultdict(list)
        for shot in filter(self._stands, self._by_shot):
            check = self._by_shot[shot]
            right = class_key(class_of(shot)) == check.answered
            found[check.camera].append(SpotCheck(check.change.entry.timestamp / 1000, right))
        return dict(found)

    def _stands(self, shot: str) -> bool:
        check = self._by_shot.get(shot)
        if check is None or check.change.undone:
            return False
        return check.introduction == self._introduction_of(shot)


def accuracy_of(outcomes: Sequence[SpotCheck], now: float) -> CameraAccuracy:
    recent = [each for each in outcomes[-LATEST:] if each.checked_at > now - MAX_AGE_SECONDS]
    checked, right = len(recent), sum(each.right for each in recent)
    since = min((each.checked_at for each in recent), default=None)
    if checked < FEWEST:
        return CameraAccuracy(checked, right, since)
    return CameraAccuracy(checked, right, since, right / checked, *wilson_interval(right, checked))


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    centre, weight = successes + Z**2 / 2, trials + Z**2
    spread = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4)
    return round((centre - spread) / weight, 4), round((centre + spread) / weight, 4)
