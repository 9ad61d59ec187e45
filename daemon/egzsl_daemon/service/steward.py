"""Looks after the model between batches: lessons, rollbacks, checkpoints and their events."""

import logging
import math
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.outbox import Outbox, Record
from egzsl_daemon.learning.learner import Progress
from egzsl_daemon.lessons.lesson import LISTED, Lesson, Report
from egzsl_daemon.lessons.syllabus import OrderedRollback
from egzsl_daemon.messages.outputs import ModelEvent, encode
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.service.archivist import Archivist
from egzsl_daemon.service.dead_letters import DeadLetters
from egzsl_daemon.service.settings import Settings
from egzsl_daemon.serving.batch import Notes
from egzsl_daemon.serving.model import Model
from egzsl_daemon.state.checkpoint import Checkpoint

log = logging.getLogger(__name__)

# A parked scene changes only offsets and times, which are not worth wearing a flash card for.
UNEVENTFUL_FACTOR = 10
# Of one core's time. In a large fleet, some replica's checkpoint is always just arriving.
POOLING_SHARE = 0.05
# Most preparations end within this, and are not worth another turn of the loop.
BRIEF_SECONDS = 0.005
MOST_DEFERRED_FRAMES = 2_048
# For another replica to answer a rollback to a checkpoint that this one does not hold.
ROLLBACK_SECONDS = 5.0
SUMMARY_SECONDS = 1.0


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
        """The learner's summary as of the last second, for other threads to read."""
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
        self._summary_at = 0.0
        self._heeded_epoch = 0
        self._awaited: list[tuple[OrderedRollback, float]] = []
        topics = settings.site.topics
        self._dead_letters = DeadLetters(topics, topics.labels, metrics)

    def start(self) -> None:
        if checkpoint := self.archivist.shelf.newest():
            self.model.restore(checkpoint)
            self.archivist.written_at = checkpoint.header.id / 1000
            log.info("Going on from checkpoint %d", checkpoint.header.id)
        rolled_back = self._obey_rollbacks()
        self._pool()
        renewal = self.model.learner.renew()
        self._announce_sessions(self.model.lesson.reports[-LISTED:-1], {})
        self._announce("start")
        if rolled_back and self.model.lesson.new_rollbacks:
            self._announce("rollback", rolled_back)
        self._note(renewal)

    def tend(self, lesson: Lesson, owned: set[int]) -> None:
        if self._change is None:
            self._refuse_unanswered_rollbacks()
            if time.monotonic() >= self._summary_at:
                self._summarise()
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
            self._adopt(change.lesson)
        self._note(self.model.learner.renew())
        if self._checkpoint_is_due():
            self._checkpoint(owned, final=set())
        for notes in change.deferred:
            self.learn(notes)

    def _adopt(self, lesson: Lesson) -> None:
        if lesson.digest != self.model.lesson.digest:
            curriculum = lesson.taught.curriculum
            counts = len(curriculum.classes), len(curriculum.shot_ids)
            log.info("Now serving %d classes, taught with %d shots", *counts)
        last = self.model.lesson
        self.model.adopt(lesson)
        ended = [report for report in lesson.reports[:-1] if report not in last.reports]
        self._announce_sessions(ended, last.labels_through)
        rolled_back = self._obey_rollbacks()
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
        pool = self.archivist.pool
        if (epoch := pool.newest_epoch(self.model.lesson.syllabus.epoch)) > self.model.epoch:
            self._count_rollback("Evolution is back at another replica's checkpoint.")
            self.model.follow_rollback(epoch)
            self._evolved = True
        if newer := pool.take(self.model.epoch, self.model.age):
            self.model.merge(newer)
            self._pool_at = started + (time.monotonic() - started) / POOLING_SHARE
            self._evolved |= any(checkpoint.shards for checkpoint in newer)
        return bool(newer)

    def _obey_rollbacks(self) -> str:
        """Says what it did, if anything.

        Only the replica that holds the checkpoint can act. It shares it, and the others follow.
        """
        lesson, done = self.model.lesson, ""
        for rollback in lesson.syllabus.rollbacks:
            if rollback.epoch <= max(self.model.epoch, self._heeded_epoch):
                continue
            self._heeded_epoch = rollback.epoch
            target = self._held(rollback.checkpoint) if rollback.checkpoint else None
            if rollback.checkpoint and target is None:
                if rollback.position in lesson.new_rollbacks:
                    self._awaited.append((rollback, time.monotonic() + ROLLBACK_SECONDS))
                continue
            where = f"checkpoint {target.header.id}" if target else "the taught model"
            done = f"Evolution is back at {where}."
            self._count_rollback(done)
            self.model.roll_back(rollback.epoch, target)
            self._evolved = True
            self._save(self.model.partitions if target else set(), set())
        return done

    def _held(self, checkpoint_id: int) -> Checkpoint | None:
        try:
            return self.archivist.shelf.read(checkpoint_id)
        except UserError as error:
            log.warning("%s", error)
            return None

    def _count_rollback(self, what: str) -> None:
        if self.model.partitions:  # else it is old news to a new replica
            log.info("%s", what)
            self._metrics.rollbacks.labels("command").inc()

    def _refuse_unanswered_rollbacks(self) -> None:
        while self._awaited and time.monotonic() >= self._awaited[0][1]:
            (epoch, checkpoint, (_, partition, offset)), _ = self._awaited.pop(0)
            if epoch > self.model.epoch:
                why = f"no running replica holds checkpoint {checkpoint}; nothing was rolled back"
                self._outbox.send([self._dead_letters.record(partition, offset, why)])
                self._outbox.flush(2)  # its sender looks for it on hearing the event
                self._announce("refusal", why)

    def _summarise(self) -> None:
        self.evolution = self.model.learner.summary()
        self._summary_at = time.monotonic() + SUMMARY_SECONDS

    def _announce_sessions(self, reports: list[Report], through: dict[int, int]) -> None:
        """An event holds one report. The last one says that the labels have been applied."""
        for report in reports:
            self._send(replace(self._event("lesson", ""), session=report, labels_through=through))

    def _announce(self, reason: str, detail: str = "") -> None:
        self._summarise()
        self._send(event := self._event(reason, detail))
        if reason != "checkpoint":  # which would crowd out the rest
            self.recent_events.append(event)

    def _event(self, reason: str, detail: str) -> ModelEvent:
        lesson = self.model.lesson
        return ModelEvent(
            replica=self._replica,
            model=self.model.name,
            group=self._settings.site.group,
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

    def _send(self, event: ModelEvent) -> None:
        events = self._settings.site.topics.events
        self._outbox.send([Record(events.name, self._replica.encode(), encode(event))])
