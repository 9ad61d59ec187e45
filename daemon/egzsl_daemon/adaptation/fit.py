"""Self-training in closed form: pseudo-labels, class Gaussians, and a blend with the base.

Each fit starts again from the base classifier, so errors cannot pile up over months.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.adaptation.averages import MovingAverages
from egzsl_daemon.adaptation.config import AdaptationConfig
from egzsl_daemon.adaptation.frames import Frames
from egzsl_daemon.adaptation.guards import SAMPLE
from egzsl_daemon.adaptation.pseudo_labels import balance, count_votes, log_ratio_to_mean
from egzsl_daemon.adaptation.residual import Residual
from egzsl_daemon.adaptation.stream_statistics import StreamStatistics
from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.experts import Sums
from egzsl_daemon.model.gaussians import discriminant, posterior_means
from egzsl_daemon.model.linear import Linear, softmax


class AdaptationFit:
    def __init__(
        self,
        base: BaseClassifier,
        x: Floats,
        cameras: NDArray[np.int64],
        lagging: bool,
        config: AdaptationConfig,
    ) -> None:
        """`lagging` says that the frames are a slow sample, which trails the stream."""
        self._base, self._config, self._sample = base, config, x[-SAMPLE:].copy()
        classes = len(base.class_ids)
        self._shots = base.shots or Sums.of(x[:0], base.training_set.labels, classes, x.mean(0))
        frames = Frames.of(base, self._shots, x, cameras, config)
        self._stream = StreamStatistics.measure(base.names, self._shots, frames, lagging, config)
        self._margin = _margin(frames.frozen)
        self.found = count_votes(frames.frozen)
        """Frames by pseudo-label, before balancing."""
        worth = frames.independence * self._stream.votes
        totals = np.bincount(frames.frozen.argmax(axis=1), worth, classes) + worth.mean()
        self._usual_worth = np.asarray(totals / (self.found + 1), np.float32)
        self._self_train(replace(frames, weights=frames.weights * self._stream.votes))

    def extend(self, x: Floats, cameras: NDArray[np.int64], new: int) -> None:
        """A quick step between fits, by the last `new` frames. The others are their neighbours."""
        stickiness = self._stream.stickiness
        frames = Frames.of(self._base, self._shots, x, cameras, self._config, stickiness)
        # So few frames show little redundancy, so they count as their class's frames usually do.
        # Correlated ones wait for a new covariance, or a visitor's look would become the class's.
        worth = self._usual_worth[frames.frozen.argmax(axis=1)] * (frames.independence == 1)
        frames = replace(frames, weights=frames.weights * worth)
        self._learn(frames, frames.frozen + self.residual.change(x), slice(-new, None))

    def residual_of(self, shots: Sums) -> Residual:
        """What the blend adds to a linear head that was fitted to these shots. It has no prior."""
        config, frames = self._config, self._discriminant(shots)
        weight = self._margin / (_margin(frames(self._sample)) + 0.5)
        change = frames * max(weight, config.frames_weight)
        support = np.minimum(self.found / self.found.mean(), 1)
        return Residual(change * self._stream.strength, support, config.most_logits, 0 * support)

    def _self_train(self, frames: Frames) -> None:
        stream, logits = self._stream, frames.frozen
        classes, dimension = self._base.weights.shape
        for done in range(self._config.rounds):
            if done:  # A wrongly labelled run moves its class's mean, and would confirm itself.
                logits = frames.frozen + (self.residual.change * (1 - stream.stickiness))(frames.x)
            # Labels are balanced or, as far as the stream is skewed, follow the classes' shares.
            self._offsets = balance(logits, stream.balancing, stream.votes)
            self._offsets += stream.skew * log_ratio_to_mean(self.found)
            self.averages = MovingAverages.empty(classes, dimension, self._config.momentum)
            self.found, self._shares = np.zeros((2, classes), np.float32)
            self._learn(frames, logits, slice(None))

    def _learn(self, frames: Frames, logits: Floats, rows: slice) -> None:
        config, stream = self._config, self._stream

        def label(logits: Floats) -> Floats:
            return softmax(frames.temporal.apply(logits) * np.float32(config.sharpening))

        labels = label(logits + self._offsets)[rows]
        x = frames.x[rows] - self._shots.origin
        self.averages = self.averages.after(x, labels, frames.weights[rows, None])
        self.found += label(logits)[rows].sum(axis=0)
        ages = np.arange(len(labels), dtype=np.float32)[::-1]
        self._shares *= config.momentum ** len(labels)
        self._shares += config.momentum**ages @ labels
        # In runs, a class's many frames are a few visits, and do not show it to be common.
        prior = config.class_prior * stream.relevance * (1 - stream.stickiness)
        prior *= math.tanh(self._margin)  # Where margins are small, it would decide too much.
        self.residual: Residual = replace(
            self.residual_of(self._shots),
            log_prior=np.float32(prior) * np.maximum(log_ratio_to_mean(self._shares), 0),
        )

    def _discriminant(self, shots: Sums) -> Linear:
        counts, sums = self.averages.counts + shots.counts, self.averages.sums + shots.sums
        centre, kernel = sums.sum(axis=0) / counts.sum(), self._base.names.kernel_factors
        sums = sums - np.outer(counts, centre)
        means, _ = posterior_means(kernel, counts, sums, self._config.prior_frames)
        return discriminant(means, shots.origin + centre, self._stream.whiten)


def _margin(logits: Floats) -> float:
    """The median lead of the best class over the next."""
    return float(np.median(np.ptp(np.sort(logits, axis=1)[:, -2:], axis=1)))
