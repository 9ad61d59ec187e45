"""Looks after the model between batches: lessons, rollbacks, checkpoints and their events."""

import logging
import math
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from egzsl_daemon.kafka.outbox import Outbox, Record
from egzsl_daemon.learning.learner import Progress
from egzsl_daemon.lessons.lesson import Lesson
from egzsl_daemon.messages.outputs import ModelEvent, encode
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.service.archivist import Archivist
from egzsl_daemon.service.settings import Settings
from egzsl_daemon.serving.batch import Notes
from egzsl_daemon.serving.model import Model

log = logging.getLogger(__name__)

# A parked scene changes only offsets and times, which are not worth wearing a flash card for.
UNEVENTFUL_FACTOR = 10
# Of one core's time. In a large fleet, some replica's checkpoint is always just arriving.
POOLING_SHARE = 0.05
# Most preparations end within this, and are not worth another turn of the loop.
BRIEF_SECONDS = 0.005
MOST_DEFERRED_FRAMES = 2_048


@dataclass
class Change:
    """A lesson, renewal or checkpoint whose slow part runs aside, while frames are answered."""

    prepared: Future[None]
    lesson: Lesson
    deferred: list[Notes] = field(default_factory=list)
    """To learn from afterwards, since evolution has to hold still."""
    deferred_frames: int = 0


class Steward:
    def __init__(
        self,
        settings: Settings,
        replica: str,
        model: Model,
        outbox: Outbox,
        archivist: Archivist,
        metrics: Metrics,
    ) -> None:
        self.model = model
        self.evolution: dict[str, Any] = {}
        """The learner's summary as of the last model event, for other threads to read."""
        self.recent_events: deque[ModelEvent] = deque(maxlen=50)
        self._settings = settings
        self._replica = replica
        self._outbox = outbox
        self.archivist = archivist
        self._metrics = metrics
        self._checkpointed_at = -math.inf  # the first frames are checkpointed at once
        self._unsaved_frames = self._evolved = False
        self._saved_arrivals = 0
        self._pool_at = 0.0
        self._aside = ThreadPoolExecutor(1, "prepare")
        self._change: Change | None = None

    def start(self) -> None:
        if checkpoint := self.archivist.shelf.newest():
            self.model.restore(checkpoint)
            self.archivist.written_at = checkpoint.header.id / 1000
            log.info("Going on from checkpoint %d", checkpoint.header.id)
        self._obey_rollback(set())
        self._pool()
        renewal = self.model.learner.renew()
        self._announce("start")
        self._note(renewal)

    def tend(self, lesson: Lesson, owned: set[int]) -> None:
        if self._change is None:
            pooled = False
            if lesson is self.model.lesson:
                pooled = self._pool()
                if not (self.model.learner.renewal_due or self._checkpoint_is_due()):
                    return
            prepared = self._aside.submit(self._prepare, lesson, pooled)
            self._change = Change(prepared, lesson)
            wait([prepared], BRIEF_SECONDS)
        if self._change.prepared.done() or self._change.deferred_frames >= MOST_DEFERRED_FRAMES:
            self._finish_change(owned)

    def learn(self, notes: Notes) -> None:
        if self._change:
            self._change.deferred.append(notes)
            self._change.deferred_frames += len(notes.views)
            return
        self._unsaved_frames = True
        for progress in self.model.learn(notes):
            self._note(progress)

    def release(self, partitions: set[int], owned: set[int]) -> None:
        """Checkpoint partitions that are being given up."""
        self._finish_change(owned)
        self._note(self.model.learner.renew())
        self._checkpoint(partitions, final=partitions)

    def _note(self, progress: Progress) -> None:
        self._metrics.count_evolution(progress)
        self._evolved |= bool(progress.changed or progress.kept or progress.rolled_back)
        if progress.rolled_back:
            log.warning("Evolution was rolled back: %s", progress.rolled_back)
            self._metrics.rollbacks.labels("guard").inc()
            self._announce("guard", progress.rolled_back)

    def _checkpoint_is_due(self) -> bool:
        eventful = self._evolved or self.model.cameras.arrivals != self._saved_arrivals
        gap = self._settings.checkpoint_seconds * (1 if eventful else UNEVENTFUL_FACTOR)
        return (
            eventful or self._unsaved_frames
        ) and time.monotonic() - self._checkpointed_at >= gap

    def _prepare(self, lesson: Lesson, pooled: bool) -> None:
        started = time.thread_time()
        self.model.learner.prepare(lesson.taught)
        if pooled:
            self._pool_at += (time.thread_time() - started) / POOLING_SHARE

    def _finish_change(self, owned: set[int]) -> None:
        change, self._change = self._change, None
        if change is None:
            return
        change.prepared.result()
        if change.lesson is not self.model.lesson:
            self._adopt(change.lesson, owned)
        self._note(self.model.learner.renew())
        if self._checkpoint_is_due():
            self._checkpoint(owned, final=set())
        for notes in change.deferred:
            self.learn(notes)

    def _adopt(self, lesson: Lesson, owned: set[int]) -> None:
        if lesson.digest != self.model.lesson.digest:
            curriculum = lesson.taught.curriculum
            counts = len(curriculum.classes), len(curriculum.shot_ids)
            log.info("Now serving %d classes, taught with %d shots", *counts)
        self.model.adopt(lesson)
        rolled_back = self._obey_rollback(owned)
        detail = rolled_back or lesson.syllabus.warning() or ""
        self._announce("rollback" if rolled_back else "lesson", detail)

    def _checkpoint(self, owned: set[int], final: set[int]) -> None:
        evolved = self._evolved
        self._save(owned, final)
        if evolved:
            self._announce("checkpoint")

    def _save(self, owned: set[int], final: set[int]) -> None:
        checkpoint = self.model.checkpoint(final)
        self.archivist.keep(checkpoint, owned)
        if self._evolved:
            self.model.checkpoint_id = checkpoint.header.id
        self._checkpointed_at = time.monotonic()
        self._unsaved_frames = self._evolved = False
        self._saved_arrivals = self.model.cameras.arrivals

    def _pool(self) -> bool:
        """Says whether it merged anything."""
        started = time.monotonic()
        if started < self._pool_at:
            return False
        if newer := self.archivist.pool.take(self.model.epoch, self.model.age):
            self.model.merge(newer)
            self._pool_at = started + (time.monotonic() - started) / POOLING_SHARE
            self._evolved |= any(checkpoint.shards for checkpoint in newer)
        return bool(newer)

    def _obey_rollback(self, owned: set[int]) -> str:
        """Says what it did, if anything."""
        syllabus = self.model.lesson.syllabus
        if syllabus.epoch == self.model.epoch:
            return ""
        wanted = syllabus.rollback_to
        # Replicas checkpoint at their own times, so each takes its last one up to the time named.
        target = None if wanted is None else self.archivist.shelf.newest(up_to=wanted)
        where = f"checkpoint {target.header.id}" if target else "the taught model"
        done = f"Evolution is back at {where}."
        if self.model.learner.partitions or target:  # else it is old news to a new replica
            log.info("%s", done)
            self._metrics.rollbacks.labels("command").inc()
        self.model.roll_back(target)
        self._evolved = True
        self._save(owned, set())
        return done

    def _announce(self, reason: str, detail: str = "") -> None:
        lesson = self.model.lesson
        self.evolution = self.model.learner.summary()
        event = ModelEvent(
            replica=self._replica,
            model_version=self.model.version,
            labels_through=lesson.labels_through,
            timestamp=int(time.time() * 1000),
            reason=reason,
            detail=detail,
            classes=len(lesson.taught.curriculum.classes),
            shots=len(lesson.taught.curriculum.shot_ids),
            labels_lost=lesson.labels_lost,
            session=lesson.reports[-1] if lesson.reports else None,
        )
        if reason != "checkpoint":  # which would crowd out the rest
            self.recent_events.append(event)
        events = self._settings.site.topics.events
        self._outbox.send([Record(events.name, self._replica.encode(), encode(event))])
