"""The model that serves: the latest lesson, and evolution over it, kept by partition."""

import time
from collections import defaultdict

import numpy as np
from msgspec import structs

from egzsl_daemon.arrays import Floats
from egzsl_daemon.choices import EvolveMode
from egzsl_daemon.encoder.models import ModelFolder
from egzsl_daemon.learning.learner import Learner, Progress
from egzsl_daemon.lessons.lesson import Lesson
from egzsl_daemon.serving.batch import Batch, Notes, Row
from egzsl_daemon.serving.cameras import Cameras
from egzsl_daemon.serving.classifier import Classifier, class_mask, classes_allowed
from egzsl_daemon.serving.intake import Job
from egzsl_daemon.state.checkpoint import Checkpoint, Header, PartitionState, Reach
from egzsl_daemon.state.pool import Age

__all__ = ["Model", "class_mask", "classes_allowed"]


class Model:
    def __init__(
        self, lesson: Lesson, evolve: EvolveMode, encoder: ModelFolder, cameras: Cameras
    ) -> None:
        self.lesson = lesson
        self.learner = Learner(lesson.taught, evolve, patient=True)
        self.epoch = 0
        self.checkpoint_id = 0
        """Of the checkpoint that last recorded a change in evolution."""
        self._last_id = 0
        self.name = encoder.manifest.name
        self.dimension = encoder.manifest.dimension
        self._manifest = encoder.manifest
        self.cameras = cameras
        self._reach: defaultdict[int, Reach] = defaultdict(Reach)
        self._classifier = Classifier(lesson, self.learner)

    @property
    def version(self) -> str:
        return f"{self.lesson.digest}-{self.checkpoint_id}"

    @property
    def partitions(self) -> set[int]:
        return set(self._reach)

    @property
    def has_seen_frames(self) -> bool:
        return bool(self._reach)

    def adopt(self, lesson: Lesson) -> None:
        if lesson.taught is not self.lesson.taught:
            self.learner.adopt(lesson.taught)
        self.lesson = lesson
        self._classifier = Classifier(lesson, self.learner)

    def answer(self, jobs: list[Job], rows: list[Row], x: Floats) -> Batch:
        return self._classifier.answer(jobs, rows, x)

    def learn(self, notes: Notes) -> list[Progress]:
        """Learn from the frames that have not been learned from before."""
        fresh: defaultdict[int, dict[int, str]] = defaultdict(dict)
        if not self.lesson.syllabus.paused:
            for row, partition, offset, view in notes.views:
                reach = self._reach[partition]
                if offset >= reach.next_offset or reach.topic_id != notes.topic_id:
                    fresh[partition][row] = view
        for partition, offset in notes.frames:
            reach = self._reach[partition]
            if offset >= reach.next_offset or reach.topic_id != notes.topic_id:
                reach.topic_id, reach.next_offset = notes.topic_id, offset + 1
                reach.frames += 1
        progress = []
        for partition, views in fresh.items():
            rows = np.array(list(views))
            x, answers = notes.x[rows], notes.answers.select(rows)
            progress.append(self.learner.learn(x, answers, list(views.values()), partition))
        return progress

    def age(self, partition: int) -> Age:
        return self.epoch, self._reach.get(partition, Reach()).frames, False

    def checkpoint(self, final: set[int]) -> Checkpoint:
        """A copy of the state, for another thread to store."""
        # Boxes without a battery clock wake up in the past, and ids must still grow.
        self._last_id = max(int(time.time() * 1000), self._last_id + 1)
        shards = {p: self.learner.export_shard(p) for p in self.learner.partitions}
        cameras = self.cameras.memories(final)
        states = {
            p: PartitionState(
                structs.replace(reach),
                cameras[p],
                p in final,
                shards[p].class_ids if p in shards else None,
            )
            for p, reach in self._reach.items()
        }
        manifest = self._manifest
        header = Header(self._last_id, manifest.name, manifest.fingerprint, self.epoch, states)
        weights = {
            "ema_weights": self.learner.weights,
            "taught_weights": self.lesson.taught.weights,
        }
        return Checkpoint(header, shards, weights)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Go on from this box's newest checkpoint."""
        self.epoch = checkpoint.header.epoch
        self.checkpoint_id = self._last_id = checkpoint.header.id
        self.merge([checkpoint])

    def merge(self, checkpoints: list[Checkpoint]) -> None:
        """Replace partitions whole, each with the offset that it reaches."""
        for checkpoint in checkpoints:
            for partition, state in checkpoint.header.partitions.items():
                self._reach[partition] = state.reach
                self.cameras.remember(partition, state.cameras)
        self.learner.import_shards({p: s for c in checkpoints for p, s in c.shards.items()})

    def roll_back(self, epoch: int, checkpoint: Checkpoint | None) -> None:
        """The reach stays, so the frames that were rolled back are not learned from again."""
        self.epoch = epoch
        self.learner.reset()
        if checkpoint is not None:
            self.learner.import_shards(checkpoint.shards)

    def follow_rollback(self, epoch: int) -> None:
        """Make way for the copies of the replica that has rolled back."""
        self.roll_back(epoch, None)
        for reach in self._reach.values():
            reach.frames = 0
