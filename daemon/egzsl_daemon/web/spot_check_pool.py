"""A random sample of each camera's answers of the last day, for a person to check.

Each answer draws a random key, and is in the sample while its key is under the camera's quota
divided by its number of answers. So all have the same chance, whatever their class, score or hour.
A check does not make room for another: the next frame would take it, and that is no random one.
"""

import random
import threading
from collections import Counter, defaultdict
from typing import NamedTuple

from egzsl_daemon.pipeline.classify import Batch
from egzsl_daemon.web.samples import FrameSample

FRAMES, FRAMES_A_CAMERA = 100, 20
HOURS = 24


class _Drawn(NamedTuple):
    sample: FrameSample
    key: float
    drawn_at: float


class SpotCheckPool:
    def __init__(self) -> None:
        self._drawn: dict[str, _Drawn] = {}
        self._now, self._hour = 0.0, 0
        self._answers: Counter[str] = Counter()  # by camera
        self._answers_by_hour: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._lock = threading.Lock()

    def advance(self, seconds: float) -> None:
        """Tell it the time, so that it lets go of what is over a day old."""
        self._now = seconds
        if (hour := int(seconds // 3600)) == self._hour:
            return
        with self._lock:
            self._hour = hour
            for past in [each for each in self._answers_by_hour if each < hour - HOURS]:
                self._answers -= self._answers_by_hour.pop(past)
            self._thin()

    def offer(self, batch: Batch, row: int) -> None:
        camera = batch.views[row].job.camera
        if batch.statuses[row] not in ("known", "background") or not camera.established:
            return
        self._answers[camera.name] += 1
        self._answers_by_hour[self._hour][camera.name] += 1
        if (key := random.random()) < self._chance(camera.name):
            sample = FrameSample.of(batch, row).as_spot_check().cropped()
            with self._lock:
                self._drawn[sample.id] = _Drawn(sample, key, self._now)
                self._thin()

    def find(self, id: str) -> FrameSample | None:
        drawn = self._drawn.get(id)
        return drawn.sample if drawn else None

    def dismiss(self, samples: list[FrameSample]) -> None:
        with self._lock:
            for sample in samples:
                self._drawn.pop(sample.id, None)

    def waiting(self) -> list[FrameSample]:
        """In a random order that lasts, so the first few are a fair sample too."""
        with self._lock:
            self._thin()
            return [each.sample for each in self._drawn.values()]

    def _chance(self, camera: str) -> float:
        return min(FRAMES_A_CAMERA, FRAMES / len(self._answers)) / self._answers[camera]

    def _thin(self) -> None:
        def rank(drawn: _Drawn) -> float:
            return drawn.key / self._chance(drawn.sample.camera)

        oldest = self._now - 3600 * HOURS
        recent = (each for each in self._drawn.values() if each.drawn_at > oldest)
        kept = sorted((each for each in recent if rank(each) < 1), key=rank)[:FRAMES]
        self._drawn = {each.sample.id: each for each in kept}
