"""A label that changes only when the scene does, so that a flicker wakes no one."""

from dataclasses import dataclass, field

from egzsl_daemon.messages.outputs import AnswerStatus

# A new label must hold for this many frames and this long...
FRAMES, MILLISECONDS = 3, 1_000
# ...or for this many frames, however fast they come.
FRAMES_AT_ANY_RATE = 10


@dataclass(slots=True)
class Debounce:
    """Counts a run of frames that agree."""

    frames: int = 0
    _value: str | None = None
    _since: int = 0

    def holds(self, value: str | None, timestamp: int) -> bool:
        if value != self._value or not self.frames:
            self._value, self.frames, self._since = value, 0, timestamp
        self.frames += 1
        held = self.frames >= FRAMES and timestamp - self._since >= MILLISECONDS
        return held or self.frames >= FRAMES_AT_ANY_RATE


@dataclass(slots=True)
class SettledLabel:
    """The two settle apart, so a label is lost even while the frames disagree on why."""

    label: str | None = None
    in_doubt: bool = False
    """After a crash we cannot tell what listeners last heard, so the next label is announced."""
    status: AnswerStatus | None = None
    _label_run: Debounce = field(default_factory=Debounce)
    _status_run: Debounce = field(default_factory=Debounce)

    def settles_on(self, label: str | None, timestamp: int) -> bool:
        """Take a frame's label, and say whether it has just become the settled one."""
        if label == self.label and not self.in_doubt:
            self._label_run.frames = 0
            return False
        if not self._label_run.holds(label, timestamp):
            return False
        self.label, self.in_doubt = label, False
        self._label_run.frames = self._status_run.frames = 0
        return True

    def status_settles_on(self, status: AnswerStatus, timestamp: int) -> bool:
        """The same, for why there is no label. A label's own event tells of any other change."""
        if self.label is not None or status in (self.status, "known"):
            self._status_run.frames = 0
            return False
        return self._status_run.holds(status, timestamp)
