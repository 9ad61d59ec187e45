"""A label that changes only when the scene does, so that a flicker wakes no one."""

from dataclasses import dataclass, field
from typing import NamedTuple

from egzsl_daemon.messages.commands import SETTLE_SECONDS
from egzsl_daemon.messages.outputs import AnswerStatus

# A new label must hold for its camera's time, and for this many frames unless they are sure...
FRAMES = 3
SURE = 0.8
# ...or for this many however fast they come, unless its camera asks for more time than usual.
FRAMES_AT_ANY_RATE = 10
# Frames that are sampled a second apart are stamped a little less apart half of the time.
JITTER_SECONDS = 0.25


class Observation(NamedTuple):
    """What settling needs of a frame, besides its answer."""

    timestamp: int
    certainty: float = 0.0
    """From 0 to 1."""
    settle: float = SETTLE_SECONDS
    """Its camera's setting."""


@dataclass(slots=True)
class Debounce:
    """Follows a run of frames that agree."""

    frames: int = 0
    _value: str | None = None
    _timestamp: int = 0
    _seconds: float = 0.0
    _certainty: float = 0.0

    def holds(self, value: str | None, frame: Observation) -> bool:
        if value != self._value or not self.frames:
            self._value, self.frames, self._seconds, self._certainty = value, 0, 0.0, 0.0
        else:  # Summed by steps, since a camera's clock may be set back.
            self._seconds += max(0, frame.timestamp - self._timestamp) / 1000
        self._timestamp = frame.timestamp
        self.frames += 1
        self._certainty += frame.certainty
        if self.frames >= FRAMES_AT_ANY_RATE and frame.settle <= SETTLE_SECONDS:
            return True
        lasted = self._seconds >= frame.settle - min(JITTER_SECONDS, frame.settle / 4)
        return lasted and (self.frames >= FRAMES or self._certainty >= SURE * self.frames)


@dataclass(slots=True)
class SettledLabel:
    """The two settle apart, so a label is lost even while the frames disagree on why."""

    label: str | None = None
    in_doubt: bool = False
    """After a crash we cannot tell what listeners last heard, so the next label is announced."""
    status: AnswerStatus | None = None
    _label_run: Debounce = field(default_factory=Debounce)
    _status_run: Debounce = field(default_factory=Debounce)

    def settles_on(self, label: str | None, frame: Observation) -> bool:
        """Take a frame's label, and say whether it has just become the settled one."""
        if label == self.label and not self.in_doubt:
            self._label_run.frames = 0
            return False
        if not self._label_run.holds(label, frame):
            return False
        self.label, self.in_doubt = label, False
        self._label_run.frames = self._status_run.frames = 0
        return True

    def status_settles_on(self, status: AnswerStatus, frame: Observation) -> bool:
        """The same, for why there is no label. A label's own event tells of any other change."""
        if self.label is not None or status in (self.status, "known"):
            self._status_run.frames = 0
            return False
        return self._status_run.holds(status, frame)
