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
from egzsl_daemon.web.spot_check_pool import SpotCheckPool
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
        for row, view in enumerate(batch.views):
            # Whoever draws regions cares about them, and may never teach the whole frame.
            framing = view.region == WHOLE and view.job.setup and view.job.setup.regions
            if view.pixels is None or framing:
                continue
            with suppress(BadInputError):  # decoding at another size may find damage
                # Whatever the credit, which runs out just when the answers are at their worst.
                self.spot_checks.offer(batch, row)
                if self._credit > 0 and not view.reused and doubt_about(batch, row):
                    self._offer_for_review(batch, row)

    def _offer_for_review(self, batch: Batch, row: int) -> None:
        started = time.thread_time()
        try:
            self.review.offer(batch, row)
        finally:
            self._credit -= time.thread_time() - started
