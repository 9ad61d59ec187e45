"""Class Gaussians estimated from the shots and the remembered frames together.

Each full estimate starts again from the taught model, so errors cannot pile up over months.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.arrays import Floats
from egzsl_daemon.learning.evolution.pseudo_labels import Tracks, balance, select
from egzsl_daemon.learning.evolution.revision import Evidence, Revision, grounding
from egzsl_daemon.learning.experts import Sums
from egzsl_daemon.learning.gaussians import discriminant, posterior_means, whitening
from egzsl_daemon.learning.linear import Linear
from egzsl_daemon.learning.taught import Taught

ROUNDS = 3
FIRMNESS = 0.85
MEAN_STRENGTH = 4.0
SPHERE_STRENGTH = 100
RIDGE = 0.3
# EGZSL's m1: a class's mean is an exponential moving average over its frames.
MOMENTUM = 0.99


class Estimate:
    def __init__(self, taught: Taught, x: Floats, cameras: NDArray[np.int64]) -> None:
        self._taught = taught
        self._shots = taught.shots or Sums.of(
            x[:0], taught.curriculum.labels, len(taught.class_ids), origin=x.mean(axis=0)
        )
        frozen, offsets = taught.linear(x), x - self._shots.origin
        covariance = self._overall_covariance(offsets)
        ridge = RIDGE + SPHERE_STRENGTH / (len(x) + float(self._shots.counts.sum()))
        variance = float(np.trace(covariance)) / len(covariance) + 1e-10
        self._whiten = whitening(covariance, ridge * variance)
        self._evidence = Evidence(
            votes=_votes(frozen),
            margin=float(np.median(np.ptp(np.sort(frozen, axis=1)[:, -2:], axis=1))),
            grounding=1.0 if taught.shots else grounding(taught.names, covariance),
        )
        tracks = Tracks.measure(cameras, frozen)
        self._stickiness = tracks.stickiness

        logits = frozen
        for _ in range(ROUNDS):
            self._offsets = balance(logits, FIRMNESS * self._evidence.breadth)
            labels = select(tracks.label(logits + self._offsets))
            self.found = tracks.label(logits).sum(axis=0)
            """Frames by pseudo-label."""
            self._balanced = labels.sum(axis=0)
            labels *= MOMENTUM ** (self._balanced - np.cumsum(labels, axis=0))
            self._counts, self._sums = labels.sum(axis=0), labels.T @ offsets
            self.revision = self.revision_of(taught.linear, self._shots)
            logits = frozen + self.revision.change(x)

    def extend(self, x: Floats, cameras: NDArray[np.int64], new: int) -> None:
        """A quick step between full estimates: move the means by the last `new` frames."""
        frozen, tracks = self._taught.linear(x), Tracks.of(cameras, self._stickiness)
        logits = frozen + self.revision.change(x)
        labels = select(tracks.label(logits + self._offsets))[-new:]
        self.found += tracks.label(logits)[-new:].sum(axis=0)
        self._balanced += labels.sum(axis=0)
        decay = MOMENTUM ** labels.sum(axis=0)
        self._counts = decay * self._counts + labels.sum(axis=0)
        self._sums = decay[:, None] * self._sums + labels.T @ (x[-new:] - self._shots.origin)
        self._evidence = replace(self._evidence, votes=self._evidence.votes + _votes(frozen[-new:]))
        self.revision = self.revision_of(self._taught.linear, self._shots)

    def revision_of(self, linear: Linear, shots: Sums) -> Revision:
        """The revision of a linear head that was fitted to these shots."""
        counts, sums = self._counts + shots.counts, self._sums + shots.sums
        middle = sums.sum(axis=0) / counts.sum()
        kinship = self._taught.names.kinship
        means, _ = posterior_means(kinship, counts, sums - np.outer(counts, middle), MEAN_STRENGTH)
        frames = discriminant(means, shots.origin + middle, self._whiten)
        return self._evidence.revise(linear, frames, self.found, self._balanced)

    def _overall_covariance(self, offsets: Floats) -> Floats:
        """It takes no labels, so wrong pseudo-labels cannot confirm themselves through it."""
        count = np.float32(len(offsets) + self._shots.counts.sum())
        mean = (offsets.sum(axis=0) + self._shots.sums.sum(axis=0)) / count
        squares = (offsets.T @ offsets + self._shots.squares) / count
        return np.asarray(squares - np.outer(mean, mean), np.float32)


def _votes(logits: Floats) -> Floats:
    return np.bincount(logits.argmax(axis=1), minlength=logits.shape[1]).astype(np.float32)
