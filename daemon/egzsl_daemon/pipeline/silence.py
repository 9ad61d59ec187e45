"""Finds the cameras that have stopped sending, and blames none for the daemon's own faults."""

import time
from collections.abc import Callable, Container

from egzsl_daemon.pipeline.cameras import Camera, Cameras

CHECK_SECONDS = 2.0
BEHIND_SECONDS = 10.0


class SilenceDetector:
    def __init__(self, cameras: Cameras, reachable: Callable[[set[int]], Container[int]]) -> None:
        """`reachable` says which partitions' brokers have answered since it was last called."""
        self._cameras = cameras
        self._reachable = reachable
        self._checked_at = time.monotonic()

    def newly_silent(self, owned: set[int], waited: float) -> list[Camera]:
        """`waited` is the age in seconds of the oldest frame that has no answer."""
        now = time.monotonic()
        if now - self._checked_at < CHECK_SECONDS:
            return []
        # A loop that stood still was not listening.
        elapsed, self._checked_at = min(now - self._checked_at, 2 * CHECK_SECONDS), now
        reachable = self._reachable(owned)
        if waited > BEHIND_SECONDS:
            return []
        fallen = []
        for camera in self._cameras.regulars():
            # Frames that name no camera may come from many.
            if camera.name and camera.partition in owned and camera.partition in reachable:
                camera.pace.quiet += elapsed
                if camera.pace.overdue and not camera.silent:
                    self._cameras.set_silent(camera, True)
                    fallen.append(camera)
        return fallen
