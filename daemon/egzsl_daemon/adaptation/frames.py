"""Frames made ready to learn from: their logits, their neighbours in time and their weights.

A hundred frames of one person say little more about people than one does. Counted in full, they
would make that person the class, and the next one would be missed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.adaptation.config import AdaptationConfig
from egzsl_daemon.adaptation.pseudo_labels import TemporalPrior, measure_stickiness
from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.experts import Sums
from egzsl_daemon.model.linear import unit


@dataclass(frozen=True)
class Frames:
    x: Floats
    frozen: Floats
    """The base classifier's logits."""
    temporal: TemporalPrior
    independence: Floats
    """The share of an independent frame that each is worth."""
    weights: Floats
    """What each counts for in its class's mean, where a shot counts 1."""

    @classmethod
    def of(
        cls,
        base: BaseClassifier,
        shots: Sums,
        x: Floats,
        cameras: NDArray[np.int64],
        config: AdaptationConfig,
        stickiness: float | None = None,
    ) -> Self:
        """Give the stream's `stickiness` with frames that are too few to show it."""
        frozen = base.linear(x)
        if stickiness is None:
            stickiness = measure_stickiness(cameras, frozen)
        temporal = TemporalPrior.of(cameras, stickiness, config.neighbours)
        labels = temporal.apply(frozen).argmax(axis=1)
        independence = redundancy_weights(x, cameras, labels, shots, config)
        in_distribution = base.open_set.in_distribution(x, frozen) / config.in_distribution
        weights = independence * np.clip(in_distribution, 0.1, 1)
        return cls(x, frozen, temporal, independence, weights)


def redundancy_weights(
    x: Floats, cameras: NDArray[np.int64], labels: Indexes, shots: Sums, config: AdaptationConfig
) -> Floats:
    """For each frame, one over its class's design effect (Kish): 1 if frames are independent.

    Successive frames of a class and camera are correlated if they differ from the class's mean in
    the same way. That is the mean of its shots, or else of the frames themselves.
    """
    classes, has_shots = len(shots.counts), shots.counts > 0
    members = (labels[:, None] == np.arange(classes)).astype(np.float32)
    frames, x = members.sum(axis=0), x - shots.origin
    sums = np.where(has_shots[:, None], shots.sums, members.T @ x)
    counts = np.where(has_shots, shots.counts, frames)
    deviations = unit(np.asarray(x - sums[labels] / counts[labels, None], np.float32))

    order = np.lexsort((cameras, labels))
    successive = (np.diff(labels[order]) == 0) & (np.diff(cameras[order]) == 0)
    earlier, later = order[:-1][successive], order[1:][successive]
    cosines = np.einsum("ij,ij->i", deviations[earlier], deviations[later])
    cosines -= (has_shots / (shots.counts + 1))[labels[later]]  # The error of the shots' mean.

    # A class with few frames borrows the correlation of the others.
    totals = np.bincount(labels[later], cosines, classes)
    totals = totals + config.prior_frames * cosines.sum() / len(x)
    correlation = np.maximum(totals / (frames + config.prior_frames) - config.chance_correlation, 0)
    return np.asarray(1 / (1 + config.visit_frames * correlation[labels]), np.float32)
