"""A label that changes only when the scene does, so that a flicker wakes no one."""

from dataclasses import dataclass

# A new label must hold for this many frames and this long...
FRAMES, MILLISECONDS = 3, 1_000
# ...or for this many frames, however fast they come.
FRAMES_AT_ANY_RATE = 10


@dataclass(slots=True)
class SettledLabel:
    label: str | None = None
    in_doubt: bool = False
    """After a crash we cannot tell what listeners last heard, so the next label is announced."""
    _candidate: str | None = None
    _frames: int = 0
    _since: int = 0

    def settles_on(self, label: str | None, timestamp: int) -> bool:
        """Take a frame's label, and say whether it has just become the settled one."""
        if label == self.label and not self.in_doubt:
            self._frames = 0
            return False
        if label != self._candidate or not self._frames:
            self._candidate, self._frames, self._since = label, 0, timestamp
        self._frames += 1
        held = self._frames >= FRAMES and timestamp - self._since >= MILLISECONDS
        if not held and self._frames < FRAMES_AT_ANY_RATE:
            return False
        self.label, self.in_doubt, self._frames = label, False, 0
        return True
