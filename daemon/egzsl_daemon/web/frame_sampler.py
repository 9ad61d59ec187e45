"""Watches the stream for the console, aside from serving."""

import time
from collections import deque
from contextlib import suppress

from egzsl_daemon.errors import BadInputError
from egzsl_daemon.pipeline.cameras import WHOLE
from egzsl_daemon.pipeline.classify import Batch
from egzsl_daemon.web.live import LiveView
from egzsl_daemon.web.review import ReviewQueue
from egzsl_daemon.web.samples import FrameSample, ShownFrames, doubt_about
from egzsl_daemon.worker import Worker

TICK_SECONDS = 0.1
BATCHES = 256
# Frames are considered for review for this share of one core's time, and in bursts this long.
REVIEW_SHARE, REVIEW_BURST_SECONDS = 0.02, 1.0


class FrameSampler(Worker):
    """When frames come faster than it looks, it sees a sample of them."""

    def __init__(self) -> None:
        super().__init__("sampler")
        self.live = LiveView()
        self.review = ReviewQueue()
        self.shown = ShownFrames()
        self._batches: deque[Batch] = deque(maxlen=BATCHES)
        self._credit = REVIEW_BURST_SECONDS

    def observe(self, batch: Batch) -> None:
        """All that the console costs the serving thread."""
        self._batches.append(batch)

    def step(self) -> None:
        self.stopping.wait(TICK_SECONDS)
        self._credit = min(REVIEW_BURST_SECONDS, self._credit + REVIEW_SHARE * TICK_SECONDS)
        if batches := [self._batches.popleft() for _ in range(len(self._batches))]:
            self.live.update(batches)
            for batch in batches:
                if any(view.pixels is not None for view in batch.views):
                    self._consider(batch)

    def find(self, id: str) -> FrameSample | None:
        return self.review.find(id) or self.shown.find(id)

    def _consider(self, batch: Batch) -> None:
        for index, view in enumerate(batch.views):
            if self._credit <= 0:
                return
            if view.pixels is None or view.reused or doubt_about(batch, index) is None:
                continue
            # Whoever draws regions cares about them, and may never teach the whole frame.
            if view.region == WHOLE and view.job.setup and view.job.setup.regions:
                continue
            started = time.thread_time()
            with suppress(BadInputError):  # decoding at another size may find damage
                self.review.offer(batch, index)
            self._credit -= time.thread_time() - started
