"""Algorithm 1 of Chen et al., "Evolutionary Generalized Zero-Shot Learning".

Equation numbers are the paper's. Its W is the taught weights plus a residual, over the logit scale.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from egzsl_daemon.adaptation.method import Progress
from egzsl_daemon.arrays import Floats, Indexes, Mask
from egzsl_daemon.checkpoint.format import Shard
from egzsl_daemon.model.answers import Answers
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.classifier import Correction
from egzsl_daemon.model.linear import softmax

MICRO_BATCH = 100
LEARNING_RATE = 5e-5
ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-8
MODEL_MOMENTUM = 0.99
CONFIDENCE_MOMENTUM = 0.9


@dataclass(frozen=True)
class PaperConfig:
    """The parts of the method. The defaults are the paper's; its ablations each drop one."""

    distillation: float = 1.0
    class_selection: bool = True
    threshold: float = 0.5
    adaptive_threshold: bool = True


ABLATIONS = {
    "no-momentum-model": PaperConfig(distillation=0),
    "no-class-selection": PaperConfig(class_selection=False),
    "no-data-selection": PaperConfig(threshold=0),
    "fixed-threshold": PaperConfig(threshold=0.8, adaptive_threshold=False),
    "erm": PaperConfig(distillation=0, class_selection=False, threshold=0),
}


class PaperEvolution:
    gate_result = None

    def __init__(self, base: BaseClassifier, config: PaperConfig) -> None:
        self._base = base
        self._config = config
        self._steps = 0
        self._waiting: dict[int, Floats] = {}
        matrices = ("residual", "ema", "adam_mean", "adam_square")
        self._state = {name: np.zeros_like(base.weights) for name in matrices} | {
            name: np.zeros(len(base.weights), np.float32) for name in ("confidence", "kept")
        }

    @property
    def momentum(self) -> Floats:
        return self._state["ema"] * np.float32(self._base.names.scale)

    @property
    def partitions(self) -> set[int]:
        return set(self._waiting)

    @property
    def frames_by_class(self) -> Floats:
        return self._state["kept"]

    @property
    def correction(self) -> Correction:
        residual, scale = self._state["residual"], np.float32(self._base.names.scale)
        return lambda x, logits: logits + x @ residual.T * scale

    def learn(
        self, x: Floats, answers: Answers, cameras: Sequence[str], partition: int
    ) -> Progress:
        frames = np.concatenate([self._waiting.get(partition, x[:0]), x])
        steps = len(frames) // MICRO_BATCH
        kept = sum(self._step(frames[i * MICRO_BATCH :][:MICRO_BATCH]) for i in range(steps))
        self._waiting[partition] = frames[steps * MICRO_BATCH :].copy()
        return Progress(steps, len(x), kept, changed=kept > 0)

    def refit(self) -> Progress:
        return Progress()  # Every step is final.

    def adopt(self, base: BaseClassifier) -> None:
        old, new = self._base.class_ids, base.class_ids
        self._state = {name: _realign(rows, old, new) for name, rows in self._state.items()}
        self._base = base

    def export_shard(self, partition: int) -> Shard:
        arrays: dict[str, np.ndarray] = self._state | {
            "steps": np.array([self._steps]),
            "waiting": self._waiting.get(partition, self._base.weights[:0]),
        }
        return Shard(self._base.class_ids, {name: a.copy() for name, a in arrays.items()})

    def import_shards(self, shards: Mapping[int, Shard]) -> None:
        """Gradient steps do not add up, so replicas pool by averaging, one vote a partition."""
        shards = {p: shard for p, shard in shards.items() if "adam_mean" in shard.arrays}
        if not shards:
            return
        own = len(self.partitions - set(shards))
        for name, rows in self._state.items():
            total = own * rows.astype(np.float64)
            for shard in shards.values():
                total += _realign(shard.arrays[name], shard.class_ids, self._base.class_ids)
            self._state[name] = (total / (own + len(shards))).astype(np.float32)
        steps = [int(shard.arrays["steps"][0]) for shard in shards.values()]
        self._steps = max(*steps, self._steps if own else 0)
        self._waiting |= {p: shard.arrays["waiting"].copy() for p, shard in shards.items()}

    def _step(self, x: Floats) -> int:
        base = self._base.logits(x)
        logits = self.correction(x, base)
        labels = logits.argmax(axis=1)  # Equation 1
        kept = self._select_data(softmax(logits).max(axis=1), labels)
        if kept.any():
            slope = self._loss_slope(logits, base + x @ self.momentum.T, labels)
            slope *= self._base.names.scale / len(x)  # Equation 11
            self._adam(slope[kept].T @ x[kept])
            np.add.at(self._state["kept"], labels[kept], 1)
        ema = self._state["ema"]
        ema += (1 - MODEL_MOMENTUM) * (self._state["residual"] - ema)  # Equation 3
        return int(kept.sum())

    def _select_data(self, confidence: Floats, labels: Indexes) -> Mask:
        """Equations 9 and 10. A class's first batch seeds its running confidence."""
        if not self._config.adaptive_threshold:
            return confidence > self._config.threshold  # Equation 8
        running = self._state["confidence"]
        present, group = np.unique(labels, return_inverse=True)
        mean = np.bincount(group, confidence) / np.bincount(group)
        before = np.where(running[present] > 0, running[present], mean)
        running[present] = CONFIDENCE_MOMENTUM * before + (1 - CONFIDENCE_MOMENTUM) * mean
        return confidence > self._config.threshold * running[labels]

    def _loss_slope(self, logits: Floats, ema_logits: Floats, labels: Indexes) -> Floats:
        """The derivative of each frame's loss (equation 12) by its logits."""
        every_class = np.arange(logits.shape[1])
        selected = np.unique(labels) if self._config.class_selection else every_class  # Equation 6
        slope = np.zeros_like(logits)
        slope[:, selected] = softmax(logits[:, selected])  # Equation 7
        slope[np.arange(len(labels)), labels] -= 1
        p = softmax(logits)
        ratio = log_softmax(logits, axis=1) - log_softmax(ema_logits, axis=1)
        divergence = (p * ratio).sum(axis=1, keepdims=True)  # Equation 4
        slope += self._config.distillation * p * (ratio - divergence)
        return slope

    def _adam(self, gradient: Floats) -> None:
        self._steps += 1
        first, second = ADAM_BETAS
        mean, square = self._state["adam_mean"], self._state["adam_square"]
        mean += (1 - first) * (gradient - mean)
        square += (1 - second) * (gradient**2 - square)
        size = np.sqrt(square / (1 - second**self._steps)) + ADAM_EPSILON
        step = LEARNING_RATE / (1 - first**self._steps) * mean / size
        self._state["residual"] = self._state["residual"] - step  # the old one may be in use


def _realign(rows: Floats, old: Sequence[str], new: Sequence[str]) -> Floats:
    """Rows by class id, moved to a new list of ids. A new class gets zeros."""
    position = {class_id: index for index, class_id in enumerate(old)}
    padded = np.concatenate([rows, np.zeros((1, *rows.shape[1:]), rows.dtype)])
    return padded[[position.get(class_id, -1) for class_id in new]]
