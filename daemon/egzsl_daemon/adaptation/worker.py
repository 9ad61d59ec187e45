"""Turns trained models and answered frames into snapshots, aside from serving."""

import logging
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from egzsl_daemon.adaptation.learner import Progress
from egzsl_daemon.adaptation.model_events import ModelEvents
from egzsl_daemon.adaptation.rollbacks import Rollbacks
from egzsl_daemon.adaptation.snapshot import Snapshot
from egzsl_daemon.adaptation.state import AdaptationState, LearningBatch
from egzsl_daemon.checkpoint.format import CameraState, Checkpoint
from egzsl_daemon.checkpoint.writer import CheckpointWriter
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.text import count
from egzsl_daemon.training.worker import TrainingWorker
from egzsl_daemon.worker import Worker

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.1
SUMMARY_SECONDS = 1.0
# Of one core's time. In a large fleet, some replica's checkpoint is always just arriving.
MERGING_SHARE = 0.05
# Serving gets between one and two times this many frames ahead, and then waits.
FRAMES_AHEAD = 1_024


class CheckpointRequest(NamedTuple):
    cameras: dict[int, list[CameraState]]
    owned: set[int]
    final: set[int]
    """The partitions that are being given up."""


class AdaptationWorker(Worker):
    """The loop calls `learn`, `checkpoint` and `wait`, and reads the two public attributes."""

    saves_state = True

    def __init__(
        self,
        state: AdaptationState,
        training: TrainingWorker,
        writer: CheckpointWriter,
        events: ModelEvents,
        metrics: Metrics,
    ) -> None:
        """It goes on from the stored checkpoints, so there is a snapshot before it starts."""
        super().__init__("adaptation")
        self.restored_cameras: SimpleQueue[tuple[int, list[CameraState]]] = SimpleQueue()
        self._state = state
        self._training = training
        self._writer = writer
        self._events = events
        self._metrics = metrics
        self._rollbacks = Rollbacks(state, writer.store, metrics)
        self._inbox: SimpleQueue[LearningBatch | CheckpointRequest | threading.Event] = (
            SimpleQueue()
        )
        self._frames_ahead, self._milestone = 0, self._mark()
        self._changes = self._saved_changes = 0
        self._merge_at = self._summary_at = 0.0
        self._summary: dict[str, Any] = {}
        self._resume()
        self._publish()

    def learn(self, batch: LearningBatch) -> None:
        self._inbox.put(batch)
        self._frames_ahead += len(batch.x)
        if self._frames_ahead >= FRAMES_AHEAD:
            self._wait_for(self._milestone)
            self._frames_ahead, self._milestone = 0, self._mark()

    def checkpoint(self, request: CheckpointRequest) -> None:
        self._inbox.put(request)

    def wait(self) -> None:
        """Until all that has been handed over is done."""
        self._wait_for(self._mark())

    def step(self) -> None:
        task = None
        with suppress(Empty):
            task = self._inbox.get(timeout=IDLE_SECONDS)
        self._adopt_trained_model()
        self._merge_fleet()
        self._rollbacks.refuse_unanswered(self._events)
        if isinstance(task, LearningBatch):
            with self._metrics.timing("evolve"):
                for progress in self._state.learn(task):
                    self._note(progress)
        elif isinstance(task, CheckpointRequest):
            self._checkpoint(task)
        self._publish()
        if isinstance(task, threading.Event):
            task.set()

    def finish(self) -> None:
        self._events.producer.flush(2)

    def _resume(self) -> None:
        state = self._state
        if checkpoint := self._writer.store.newest():
            state.restore(checkpoint)
            self._hand_over_cameras([checkpoint])
            log.info("Going on from checkpoint %d", checkpoint.header.id)
        rolled_back = self._rollbacks.obey()
        self._merge_fleet()
        self._events.add_earlier_sessions(state, None)
        self._events.add(state, "start")
        if rolled_back and state.trained.new_rollbacks:
            self._events.add(state, "rollback", rolled_back)
        self._note(state.learner.refit())

    def _adopt_trained_model(self) -> None:
        state, last, trained = self._state, self._state.trained, self._training.trained
        if trained is None or trained is last:
            return
        if trained.digest != last.digest:
            training_set = trained.base.training_set
            classes, shots = len(training_set.classes), len(training_set.shot_ids)
            log.info(
                "Now serving %s, taught with %s", count(classes, "class"), count(shots, "shot")
            )
        state.adopt(trained)
        self._events.add_earlier_sessions(state, last)
        rolled_back = self._rollbacks.obey()
        detail = rolled_back or trained.label_state.warning() or ""
        self._events.add(state, "rollback" if rolled_back else "lesson", detail)
        self._note(state.learner.refit())
        self._summary_at = 0

    def _merge_fleet(self) -> None:
        state, changelog, started = self._state, self._writer.changelog, time.monotonic()
        if started < self._merge_at:
            return
        self._rollbacks.follow(changelog.newest_epoch(state.trained.label_state.epoch))
        if newer := changelog.take(state.epoch, state.age):
            state.merge(newer)
            self._hand_over_cameras(newer)
            self._note(state.learner.refit())
            self._changes += any(checkpoint.shards for checkpoint in newer)
            self._merge_at = started + (time.monotonic() - started) / MERGING_SHARE

    def _checkpoint(self, request: CheckpointRequest) -> None:
        state, rollbacks = self._state, self._rollbacks
        self._note(state.learner.refit())  # so that the checkpoint restores the model that serves
        checkpoint = state.checkpoint(request.cameras, request.final)
        self._writer.keep(checkpoint, state.partitions if rollbacks.to_share else request.owned)
        rollbacks.to_share = False
        if self._changes + rollbacks.count != self._saved_changes:
            self._saved_changes = self._changes + rollbacks.count
            state.checkpoint_id = checkpoint.header.id
            self._events.add(state, "checkpoint")
        self._summary_at = 0

    def _note(self, progress: Progress) -> None:
        self._metrics.count_evolution(progress.steps, progress.seen, progress.kept)
        self._changes += bool(progress.changed or progress.kept or progress.rolled_back)
        if progress.rolled_back:
            log.warning("Evolution was rolled back: %s", progress.rolled_back)
            self._metrics.rollbacks.labels("guard").inc()
            self._events.add(self._state, "guard", progress.rolled_back)

    def _publish(self) -> None:
        state = self._state
        if time.monotonic() >= self._summary_at:
            self._summary = state.learner.summary()
            self._summary_at = time.monotonic() + SUMMARY_SECONDS
        self.snapshot = Snapshot(
            trained=state.trained,
            classifier=state.learner.classifier,
            version=state.version,
            evolution=self._summary,
            recent_events=tuple(self._events.recent),
            has_seen_frames=bool(state.partitions),
            changes=self._changes,
            rollbacks=self._rollbacks.count,
        )
        self._events.send()

    def _hand_over_cameras(self, checkpoints: list[Checkpoint]) -> None:
        for checkpoint in checkpoints:
            for partition, state in checkpoint.header.partitions.items():
                self.restored_cameras.put((partition, state.cameras))

    def _mark(self) -> threading.Event:
        """It is set when the worker comes to it."""
        self._inbox.put(mark := threading.Event())
        return mark

    def _wait_for(self, mark: threading.Event) -> None:
        while self.is_alive() and not mark.wait(IDLE_SECONDS):
            pass
