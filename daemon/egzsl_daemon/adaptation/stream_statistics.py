"""What the replay buffer's frames say, before any self-training, of how to learn from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from egzsl_daemon.adaptation.config import AdaptationConfig
from egzsl_daemon.adaptation.frames import Frames
from egzsl_daemon.adaptation.guards import (
    class_coverage,
    classifier_bias,
    distinct_scenes,
    name_relevance,
    scene_votes,
)
from egzsl_daemon.adaptation.pseudo_labels import balance
from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.experts import Sums
from egzsl_daemon.model.gaussians import whitening
from egzsl_daemon.model.linear import unit
from egzsl_daemon.model.names import Names


@dataclass(frozen=True)
class StreamStatistics:
    whiten: Floats
    stickiness: float
    votes: Floats
    """Each frame's share of one vote for its scene."""
    balancing: Floats
    """By class, how far pseudo-labels are balanced. It is from 0 to 1, as are the rest."""
    skew: float
    """Whether some classes really are much commoner than others."""
    relevance: float
    """Whether the base classifier says anything about these frames."""
    strength: float
    """How much of the blend is applied."""

    @classmethod
    def measure(
        cls, names: Names, shots: Sums, frames: Frames, lagging: bool, config: AdaptationConfig
    ) -> Self:
        x, frozen, stickiness = frames.x, frames.frozen, frames.temporal.stickiness
        covariance = _covariance(x, shots)
        variance = float(covariance.diagonal().mean()) + 1e-10
        ridge = config.ridge * (1 + x.shape[1] / (len(x) + float(shots.counts.sum())))
        whiten = whitening(covariance, ridge * variance)

        relevance = 1 if shots.counts.all() else name_relevance(names, covariance, config)
        coverage = class_coverage(frozen, lagging, config)
        by_class = np.where(shots.counts, config.shot_balancing, config.name_balancing)
        balancing = np.asarray(by_class * relevance * coverage, np.float32)

        whitened = unit((x - x.mean(axis=0)) @ whitening(covariance, config.scene_ridge * variance))
        votes = scene_votes(whitened, config)
        bias = classifier_bias(whitened, frozen, balance(frozen, balancing, votes), config)
        # A few long visits only look like a skew. Scenes that keep coming back do make one.
        skew = 1 - max(bias, stickiness) * distinct_scenes(votes)

        # Frames that come in runs are labelled well enough to learn from, however few the classes.
        strength = relevance * max(coverage, stickiness)
        count = float(frames.independence.sum())
        strength *= count / (count + config.half_strength_frames)
        strength *= 1 - config.skew_discount * skew
        balancing *= 1 - skew
        return cls(whiten, stickiness, votes, balancing, skew, relevance, strength)


def _covariance(x: Floats, shots: Sums) -> Floats:
    """Of frames and shots together. It takes no labels, so wrong ones cannot confirm themselves."""
    x, count = x - shots.origin, np.float32(len(x) + shots.counts.sum())
    mean = (x.sum(axis=0) + shots.sums.sum(axis=0)) / count
    return np.asarray((x.T @ x + shots.squares) / count - np.outer(mean, mean), np.float32)
