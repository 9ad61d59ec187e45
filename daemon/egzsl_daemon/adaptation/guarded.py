"""The default evolution. Its model is a function of the base classifier and the replay buffer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from egzsl_daemon.adaptation.config import AdaptationConfig
from egzsl_daemon.adaptation.fit import AdaptationFit
from egzsl_daemon.adaptation.gate import GateResult, evaluate_gate
from egzsl_daemon.adaptation.method import Progress
from egzsl_daemon.adaptation.replay_buffer import ReplayBuffer
from egzsl_daemon.adaptation.residual import Residual
from egzsl_daemon.arrays import Floats
from egzsl_daemon.checkpoint.format import Shard
from egzsl_daemon.model.answers import Answers
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.classifier import Classifier

MICRO_BATCH = 16
LEAST_FRAMES = 4
CHUNK = 512
LAGGING_RATE = 0.25
# Frames closer than this are one parked scene: a squared distance in units of the cosine that is
# worth one logit, or a share of the shots' spread if that is less.
PARKED_LOGITS, PARKED_SHARE = 3, 0.25


def fit_and_gate(
    base: BaseClassifier, replay: ReplayBuffer, config: AdaptationConfig
) -> tuple[AdaptationFit | None, GateResult | None]:
    """A pure function. There is no fit without enough frames, or if it fails the gate."""
    # A lesson may have made some frames unknown. Only the linear head steers evolution.
    known = Classifier(replace(base, head=None)).answer(replay.x).known
    if known.sum() < LEAST_FRAMES:
        return None, None
    x, cameras, lagging = replay.x[known], replay.cameras[known], replay.rate < LAGGING_RATE
    fit = AdaptationFit(base, x, cameras, lagging, config)
    result = evaluate_gate(base, fit, config.gate_tolerance)
    return None if result and result.worse else fit, result


class GuardedEvolution:
    def __init__(self, base: BaseClassifier, config: AdaptationConfig | None = None) -> None:
        self._config = config or AdaptationConfig()
        self.gate_result: GateResult | None = None
        self._replay = ReplayBuffer(base.weights.shape[1])
        self._unreported: str | None = None
        self._since_step = self._since_fit = 0
        self._fit: AdaptationFit | None = None
        self.adopt(base)

    @property
    def momentum(self) -> Floats:
        return self._fit.residual.change.weights if self._fit else 0 * self._base.weights

    @property
    def partitions(self) -> set[int]:
        return set(self._replay.admitted)

    @property
    def frames_by_class(self) -> Floats:
        return self._fit.found if self._fit else 0 * self._base.linear.bias

    @property
    def correction(self) -> Residual | None:
        return self._fit.residual if self._fit else None

    def learn(
        self, x: Floats, answers: Answers, cameras: Sequence[str], partition: int
    ) -> Progress:
        before, steps, kept = self.correction, 0, 0
        usable = np.flatnonzero(answers.known & ~answers.overruled)
        for start in range(0, len(usable), CHUNK):
            rows = usable[start : start + CHUNK].tolist()
            count = self._replay.offer(x[rows], [cameras[i] for i in rows], partition, self._parked)
            kept += count
            self._since_fit += count
            self._since_step += count
            if self._since_step >= MICRO_BATCH:
                steps += 1
                self._step()
        return Progress(steps, len(x), kept, self.correction is not before, self._report())

    def refit(self) -> Progress:
        if self._since_fit:
            self._fit_afresh()
        return Progress(rolled_back=self._report())

    def adopt(self, base: BaseClassifier) -> None:
        """The buffer's frames are labelled again, so a lesson corrects what was learned too."""
        self._base = base
        self._parked = PARKED_LOGITS * base.names.cosine_per_logit
        if geometry := base.open_set.geometry:
            self._parked = min(self._parked, PARKED_SHARE * geometry.spread)
        self._fit_afresh()

    def export_shard(self, partition: int) -> Shard:
        return Shard(self._base.class_ids, self._replay.export(partition))

    def import_shards(self, shards: Mapping[int, Shard]) -> None:
        if ours := {p: shard.arrays for p, shard in shards.items() if "frames" in shard.arrays}:
            self._replay.replace(ours)
            self._fit_afresh()

    def _report(self) -> str | None:
        reason, self._unreported = self._unreported, None
        return reason

    def _step(self) -> None:
        replay, new, self._since_step = self._replay, self._since_step, 0
        if self._since_fit >= self._config.refit_share * (len(replay) - self._since_fit):
            self._fit_afresh()
        elif self._fit:
            recent = slice(-new - 2 * MICRO_BATCH, None)
            self._fit.extend(replay.x[recent], replay.cameras[recent], new)

    def _fit_afresh(self) -> None:
        was_worse = self.gate_result and self.gate_result.worse
        self._replay.trim()
        self._fit, self.gate_result = fit_and_gate(self._base, self._replay, self._config)
        self._since_step = self._since_fit = 0
        if (result := self.gate_result) and result.worse and not was_worse:
            self._unreported = (
                f"held-out shots fell from {result.frozen:.1%} to {result.evolved:.1%} right"
            )
