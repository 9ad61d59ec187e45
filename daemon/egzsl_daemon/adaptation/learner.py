"""The learning core that `run` and `evaluate` share: a base classifier, and evolution over it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from egzsl_daemon.adaptation.camera_heads import CameraEvolution
from egzsl_daemon.adaptation.config import AdaptationConfig
from egzsl_daemon.adaptation.guarded import GuardedEvolution
from egzsl_daemon.adaptation.method import Evolution, Progress
from egzsl_daemon.adaptation.paper import PaperConfig, PaperEvolution
from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.checkpoint.format import Shard
from egzsl_daemon.choices import EvolveMode
from egzsl_daemon.model.answers import Answers
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.cameras.patches import CameraView
from egzsl_daemon.model.classifier import Classifier

__all__ = ["Learner", "Progress"]


class Learner:
    """Answers frames, then learns from them. Use it from one thread."""

    def __init__(
        self,
        base: BaseClassifier,
        evolve: EvolveMode = "guarded",
        config: AdaptationConfig | PaperConfig | None = None,
    ) -> None:
        """`config` replaces the defaults of the mode that it belongs to."""
        self._base = base
        self._evolve = evolve
        self._paper = config if isinstance(config, PaperConfig) else PaperConfig()
        self._guarded = config if isinstance(config, AdaptationConfig) else AdaptationConfig()
        self.reset()

    @property
    def base(self) -> BaseClassifier:
        return self._base

    @property
    def weights(self) -> Floats:
        """The evolved EMA weights, C x D."""
        return self._base.weights + self._evolution.momentum

    @property
    def partitions(self) -> set[int]:
        return self._evolution.partitions | self._cameras.partitions

    @property
    def classifier(self) -> Classifier:
        """As it stands. Later learning leaves it as it is, so any thread may use it."""
        # The paper's method is chosen for its own answers, which a camera's head would overrule.
        cameras = None if self._evolve == "paper" else self._cameras.classifier
        return Classifier(self._base, self._evolution.correction, cameras)

    def reset(self) -> None:
        """Return to the taught model."""
        self._cameras = CameraEvolution(self._base.cameras)
        self._evolution: Evolution = (
            PaperEvolution(self._base, self._paper)
            if self._evolve == "paper"
            else GuardedEvolution(self._base, self._guarded)
        )

    def refit(self) -> Progress:
        """Fit afresh, if frames have come since the last full fit."""
        return self._evolution.refit()

    def adopt(self, base: BaseClassifier) -> None:
        """Serve a new taught model, keeping what evolution gained for the classes that remain."""
        self._base = base
        self._cameras.adopt(base.cameras)
        self._evolution.adopt(base)

    def answer(
        self, x: Floats, allowed: Mask | None = None, views: Sequence[CameraView] = ()
    ) -> Answers:
        return self.classifier.answer(x, allowed, views)

    def learn(
        self, x: Floats, answers: Answers, cameras: Sequence[str], partition: int
    ) -> Progress:
        """Learn from frames of one partition, given the answers that they got."""
        if self._evolve == "off" or not self._base.class_ids or not len(x):
            return Progress(seen=len(x))
        by_heads = list(filter(None, answers.by_camera))
        kept = by_heads and self._cameras.learn(by_heads, partition)
        progress = self._evolution.learn(x, answers, cameras, partition)
        return replace(progress, kept=max(kept, progress.kept), changed=True) if kept else progress

    def export_shard(self, partition: int) -> Shard:
        """A copy of what was learned from one partition. `refit` first, to restore it exactly."""
        shard = self._evolution.export_shard(partition)
        return Shard(shard.class_ids, shard.arrays | self._cameras.export(partition))

    def import_shards(self, shards: Mapping[int, Shard]) -> None:
        """Replace these partitions. Shards of another evolve mode are ignored."""
        if self._evolve != "off":
            self._evolution.import_shards(shards)
            self._cameras.import_shards(shards)

    def summary(self) -> dict[str, Any]:
        """Facts for people, ready for JSON. `moved` is relative to the taught weights' length."""
        frames, gate_result = self._evolution.frames_by_class, self._evolution.gate_result
        moved = np.linalg.norm(self._evolution.momentum, axis=1) / np.maximum(
            np.linalg.norm(self._base.weights, axis=1), 1
        )
        return {
            "mode": self._evolve,
            "frames": round(float(frames.sum())),
            "classes": {
                class_id: {"frames": round(float(n)), "moved": float(distance)}
                for class_id, n, distance in zip(self._base.class_ids, frames, moved, strict=True)
            },
            "held_out_frozen": gate_result and gate_result.frozen,
            "held_out_evolved": gate_result and gate_result.evolved,
            "rolled_back": bool(gate_result and gate_result.worse),
        }
