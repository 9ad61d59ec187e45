"""How long frames have waited, by the daemon's own clock, and which to skip to stay live."""

import time
from collections import deque


class Backlog:
    """Dates each frame's arrival by when it first counted towards the lag.

    Frames are numbered in the order in which they leave the queue.
    """

    def __init__(self) -> None:
        self.answered = 0
        self.found: dict[int, int] = {}
        """Where each partition ended before we looked. Only timestamps tell those frames' age."""
        self._arrivals: deque[tuple[int, float]] = deque()
        """How many frames had arrived, and when."""
        self._noted_at = time.monotonic()

    def note_lag(self, lag: int) -> None:
        arrivals, arrived, now = self._arrivals, self.answered + lag, time.monotonic()
        # New frames came at some time since the last note, which a slow batch makes long ago.
        at, self._noted_at = (self._noted_at + now) / 2, now
        # The count falls when a partition is taken away, or a transaction marker is passed.
        while arrivals and arrivals[-1][0] >= arrived:
            at = arrivals.pop()[1]
        arrivals.append((arrived, at))
        while arrivals and arrivals[0][0] <= self.answered:
            arrivals.popleft()

    def waited(self, ahead: int = 0) -> float:
        """The seconds so far, for the frame that has this many unanswered ones ahead of it."""
        for arrived, at in self._arrivals:
            if arrived > self.answered + ahead:
                return time.monotonic() - at
        return 0.0


def must_skip(waited: float, since_admitted: float, max_lag: float) -> bool:
    """Thin out the frames from half of `max_lag` on, and skip them all past it.

    Every camera must leave the same gap between its frames, and the gap widens as the lag grows.
    So a busy camera loses frames first, and cannot crowd out a slow one.
    """
    pressure = 2 * waited / max_lag - 1
    if pressure <= 0 or pressure >= 1:
        return pressure >= 1
    return since_admitted < max_lag * pressure / (1 - pressure)
