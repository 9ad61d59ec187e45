"""All that adaptation holds: the trained model, and evolution over it, kept by partition."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from egzsl_daemon.adaptation.learner import Learner, Progress
from egzsl_daemon.arrays import Floats
from egzsl_daemon.checkpoint.changelog import Age
from egzsl_daemon.checkpoint.format import (
    CameraState,
    Checkpoint,
    Header,
    LearnedOffset,
    PartitionState,
)
from egzsl_daemon.choices import EvolveMode
from egzsl_daemon.encoder.folder import Manifest
from egzsl_daemon.model.answers import Answers
from egzsl_daemon.training.trained_model import TrainedModel


@dataclass(frozen=True)
class LearningBatch:
    """What adaptation needs of a batch. It holds no pictures, so many can wait their turn."""

    topic_id: str
    frames: list[tuple[int, int]]
    """Each frame's partition and offset."""
    views: list[tuple[int, int, int, str]]
    """The row, partition, offset and name of each view that was neither reused nor blank."""
    x: Floats
    answers: Answers


class AdaptationState:
    def __init__(self, trained: TrainedModel, evolve: EvolveMode, manifest: Manifest) -> None:
        self.trained = trained
        self.manifest = manifest
        self.learner = Learner(trained.base, evolve)
        self.epoch = 0
        self.checkpoint_id = 0
        """Of the checkpoint that last recorded a change in evolution."""
        self._last_id = 0
        self._learned: defaultdict[int, LearnedOffset] = defaultdict(LearnedOffset)

    @property
    def version(self) -> str:
        return f"{self.trained.digest}-{self.checkpoint_id}"

    @property
    def partitions(self) -> set[int]:
        return set(self._learned)

    def adopt(self, trained: TrainedModel) -> None:
        if trained.base is not self.trained.base:
            self.learner.adopt(trained.base)
        self.trained = trained

    def learn(self, batch: LearningBatch) -> list[Progress]:
        """Learn from the frames that have not been learned from before."""
        fresh: defaultdict[int, dict[int, str]] = defaultdict(dict)
        if not self.trained.label_state.paused:
            for row, partition, offset, view in batch.views:
                learned = self._learned[partition]
                if offset >= learned.next_offset or learned.topic_id != batch.topic_id:
                    fresh[partition][row] = view
        for partition, offset in batch.frames:
            learned = self._learned[partition]
            if offset >= learned.next_offset or learned.topic_id != batch.topic_id:
                learned.topic_id, learned.next_offset = batch.topic_id, offset + 1
                learned.frames += 1
        progress = []
        for partition, views in fresh.items():
            rows = np.array(list(views))
            x, answers = batch.x[rows], batch.answers.select(rows)
            progress.append(self.learner.learn(x, answers, list(views.values()), partition))
        return progress

    def age(self, partition: int) -> Age:
        return self.epoch, self._learned.get(partition, LearnedOffset()).frames, False

    def checkpoint(self, cameras: Mapping[int, list[CameraState]], final: set[int]) -> Checkpoint:
        """A copy of the state, for another thread to store."""
        # Boxes without a battery clock wake up in the past, and ids must still grow.
        self._last_id = max(int(time.time() * 1000), self._last_id + 1)
        shards = {p: self.learner.export_shard(p) for p in self.learner.partitions}
        states = {
            p: PartitionState(
                structs.replace(learned),
                cameras.get(p, []),
                p in final,
                shards[p].class_ids if p in shards else None,
            )
            for p, learned in self._learned.items()
        }
        manifest = self.manifest
        header = Header(self._last_id, manifest.name, manifest.fingerprint, self.epoch, states)
        weights = {"ema_weights": self.learner.weights, "taught_weights": self.trained.base.weights}
        return Checkpoint(header, shards, weights)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Go on from this box's newest checkpoint."""
        self.epoch = checkpoint.header.epoch
        self.checkpoint_id = self._last_id = checkpoint.header.id
        self.merge([checkpoint])

    def merge(self, checkpoints: list[Checkpoint]) -> None:
        """Replace partitions whole, each with the offset that it reaches."""
        for checkpoint in checkpoints:
            self._learned |= {p: each.learned for p, each in checkpoint.header.partitions.items()}
        self.learner.import_shards({p: s for c in checkpoints for p, s in c.shards.items()})

    def roll_back(self, epoch: int, checkpoint: Checkpoint | None) -> None:
        """The offsets stay, so the frames that were rolled back are not learned from again."""
        self.epoch = epoch
        self.learner.reset()
        if checkpoint is not None:
            self.learner.import_shards(checkpoint.shards)

    def yield_to_fleet(self) -> None:
        """Make any copy of this epoch newer than ours."""
        for learned in self._learned.values():
            learned.frames = 0
