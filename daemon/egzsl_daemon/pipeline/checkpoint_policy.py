"""When to take a checkpoint."""

import math
import time

from egzsl_daemon.adaptation.snapshot import Snapshot

# A parked scene changes only offsets and times, which are not worth wearing a flash card for.
UNEVENTFUL_FACTOR = 10


class CheckpointPolicy:
    def __init__(self, seconds: float) -> None:
        self.unsaved_frames = False
        self._seconds = seconds
        self._taken_at = -math.inf  # the first frames are checkpointed at once
        self._rollbacks = 0
        self._changes = (0, 0)

    def is_due(self, snapshot: Snapshot, camera_changes: int) -> bool:
        eventful = (snapshot.changes, camera_changes) != self._changes
        gap = self._seconds * (1 if eventful else UNEVENTFUL_FACTOR)
        ripe = (eventful or self.unsaved_frames) and time.monotonic() - self._taken_at >= gap
        return ripe or snapshot.rollbacks != self._rollbacks

    def note_taken(self, snapshot: Snapshot, camera_changes: int) -> None:
        self._taken_at, self.unsaved_frames = time.monotonic(), False
        self._changes, self._rollbacks = (snapshot.changes, camera_changes), snapshot.rollbacks
