"""Watches the stream for the console, aside from serving."""

import random
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from egzsl_daemon.errors import BadInputError
from egzsl_daemon.pipeline.classify import Batch
from egzsl_daemon.pipeline.views import View
from egzsl_daemon.web.live import LiveView
from egzsl_daemon.web.review import ReviewQueue
from egzsl_daemon.web.samples import FrameSample, ShownFrames, doubt_about, is_backdrop
from egzsl_daemon.web.spot_check_pool import SpotCheckPool
from egzsl_daemon.worker import Worker

TICK_SECONDS = 0.1
BATCHES = 256
# Frames are considered for review for this share of one core's time, and in bursts this long.
REVIEW_SHARE, REVIEW_BURST_SECONDS = 0.02, 1.0
# So that a camera with many regions leaves time for the others.
REGIONS_A_FRAME = 12


class FrameSampler(Worker):
    """When frames come faster than it looks, it sees a sample of them."""

    def __init__(self) -> None:
        super().__init__("sampler")
        self.live = LiveView()
        self.review = ReviewQueue()
        self.spot_checks = SpotCheckPool()
        self.shown = ShownFrames()
        self._batches: deque[Batch] = deque(maxlen=BATCHES)
        self._credit = REVIEW_BURST_SECONDS

    def observe(self, batch: Batch) -> None:
        """All that the console costs the serving thread."""
        self._batches.append(batch)

    def step(self) -> None:
        self.stopping.wait(TICK_SECONDS)
        self._credit = min(REVIEW_BURST_SECONDS, self._credit + REVIEW_SHARE * TICK_SECONDS)
        self.spot_checks.advance(time.monotonic())
        if batches := [self._batches.popleft() for _ in range(len(self._batches))]:
            self.live.update(batches)
            for batch in batches:
                self._consider(batch)

    def find(self, id: str) -> FrameSample | None:
        return self.review.find(id) or self.spot_checks.find(id) or self.shown.find(id)

    def dismiss(self, samples: list[FrameSample], taught_in: str | None) -> None:
        self.spot_checks.dismiss(samples)
        self.review.dismiss([each for each in samples if not each.spot_check], taught_in)

    def _consider(self, batch: Batch) -> None:
        rows = [row for row, view in enumerate(batch.views) if _is_of_interest(batch, view)]
        for row in rows:
            # Whatever the credit, which runs out just when the answers are at their worst.
            with suppress(BadInputError):  # decoding at another size may find damage
                self.spot_checks.offer(batch, row)
        for sample in self._candidates(batch, rows):
            if self._credit <= 0:
                break
            started = time.thread_time()
            with suppress(BadInputError):
                self.review.offer(sample)
            self._credit -= time.thread_time() - started

    def _candidates(self, batch: Batch, rows: list[int]) -> Iterator[FrameSample]:
        for job in batch.jobs if batch.objects else ():
            objects = batch.objects.get((job.partition, job.offset))
            for found in objects.found if objects else ():
                if found.encoded:
                    yield FrameSample.of_object(batch, job, found)
        for _, frame in groupby(rows, lambda row: id(batch.views[row].job)):
            # A view that has not changed may have found no room before, but displaces no other.
            eligible = (row for row in frame if self.review.has_room or not batch.views[row].reused)
            doubtful = [row for row in eligible if doubt_about(batch, row)]
            for row in random.sample(doubtful, min(len(doubtful), REGIONS_A_FRAME)):
                yield FrameSample.of(batch, row, with_patches=True)


def _is_of_interest(batch: Batch, view: View) -> bool:
    pictured = isinstance(view.job.frame.content, bytes)
    return pictured and not is_backdrop(batch.snapshot, view.job.camera.name, view.region)
