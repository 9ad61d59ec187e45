"""Whether a camera has fallen silent, judged by its own usual gaps between frames."""

from dataclasses import dataclass

LEAST_SILENCE_SECONDS = 30.0
SILENT_AFTER_GAPS = 4
FRAMES_TO_JUDGE = 3
GAP_HALF_LIFE_SECONDS = 86_400


@dataclass(slots=True)
class Pace:
    frames: int = 0
    """All that the camera ever sent, whether answered, skipped or refused."""
    gap: float = 0.0
    """The longest of its recent gaps, in seconds."""
    quiet: float = 0.0
    """The seconds since its last frame in which another would have been noticed."""
    _timestamp: int | None = None

    @property
    def limit(self) -> float:
        return max(LEAST_SILENCE_SECONDS, SILENT_AFTER_GAPS * self.gap)

    @property
    def overdue(self) -> bool:
        return self.frames >= FRAMES_TO_JUDGE and self.quiet > self.limit

    def note_frame(self, timestamp: int) -> None:
        # Only timestamps show the gaps in a backlog, and only we see those between uploads.
        stamped = 0 if self._timestamp is None else (timestamp - self._timestamp) / 1000
        gap = max(self.quiet, stamped)
        if self.frames >= FRAMES_TO_JUDGE:
            # One outage must not hide the next, yet pauses that recur become usual.
            gap = min(gap, self.limit)
        self.gap = max(gap, self.gap * 0.5 ** (gap / GAP_HALF_LIFE_SECONDS))
        self.frames, self.quiet, self._timestamp = self.frames + 1, 0.0, timestamp
