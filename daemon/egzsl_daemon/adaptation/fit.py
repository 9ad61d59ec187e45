"""Class Gaussians estimated from the shots and the remembered frames together.

Each full estimate starts again from the taught model, so errors cannot pile up over months.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.adaptation.averages import MovingAverages
from egzsl_daemon.adaptation.config import AdaptationConfig
from egzsl_daemon.adaptation.pseudo_labels import Tracks, balance, select
from egzsl_daemon.adaptation.residual import (
    Evidence,
    Residual,
    count_votes,
    grounding,
    recent_breadth,
)
from egzsl_daemon.adaptation.scenes import looks_of, scene_shares
from egzsl_daemon.adaptation.skew import model_bias
from egzsl_daemon.adaptation.visits import Visits
from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.experts import CENTRING, Sums
from egzsl_daemon.model.gaussians import discriminant, posterior_means, whitening
from egzsl_daemon.model.linear import Linear

# A wrongly labelled run moves its class's mean, and would confirm itself in a second round.
SHUFFLED_ROUNDS, SKEWED_ROUNDS, STICKY_ROUNDS = 3, 2, 1
# The stickiness from which frames count as coming in runs.
IN_RUNS = 0.6
SPHERE_STRENGTH = 100
SAMPLE = 512
RECENT = 256
# The in-distribution score from which a frame has full weight.
TYPICAL = 2.5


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
        self._base, self._config = base, config
        self._shots = base.shots or Sums.of(
            x[:0], base.training_set.labels, len(base.class_ids), origin=x.mean(axis=0)
        )
        frozen, offsets = base.linear(x), x - self._shots.origin
        bare = self._shots.counts == 0
        covariance = self._overall_covariance(offsets)
        ridge = config.ridge + SPHERE_STRENGTH / (len(x) + float(self._shots.counts.sum()))
        variance = float(np.trace(covariance)) / len(covariance) + 1e-10
        self._whiten = whitening(covariance, ridge * variance)
        tracks = Tracks.measure(cameras, frozen)
        recent = count_votes(frozen[-max(RECENT, 3 * len(bare)) :])
        self._evidence = Evidence(
            votes=count_votes(frozen),
            margin=_margin(frozen),
            stickiness=tracks.stickiness,
            recent_breadth=recent_breadth(recent, bool(bare.any())) if lagging else 1.0,
            grounding=grounding(base.names, covariance) if bare.any() else 1.0,
        )
        # In runs, the last hundred frames of a class can be a single visit, so it remembers more.
        momentum = 1 - (1 - config.momentum) * (1 - tracks.stickiness)
        no_frames = MovingAverages.empty(len(bare), x.shape[1], momentum)
        self._by_name = _back_to_names(base, bare, x, frozen)
        firmness = np.where(bare, config.name_balancing, config.shot_balancing).astype(np.float32)
        firmness *= self._evidence.breadth
        logits = frozen + self._by_name(x)
        looks = looks_of(x, covariance, variance)
        shares = scene_shares(looks)
        # A few long visits look like a skew, so frames that come in runs are balanced regardless.
        bias = min(1.0, tracks.stickiness / IN_RUNS)
        if bias < 1:
            bias = max(bias, model_bias(looks, logits, balance(logits, firmness, shares)))
        self._evidence = replace(self._evidence, skew=1 - bias)
        self.found = count_votes(logits)
        """Frames by pseudo-label."""

        self.residual = Residual.none(*base.weights.shape)
        typical = self._typical(x, frozen)
        for done in range(_rounds(bias, tracks.stickiness)):
            if done:
                logits = frozen + self.residual.change(x)
            self._offsets = balance(logits, firmness * bias, shares)
            self._offsets += config.skew_prior * (1 - bias) * np.log(self.found + 2)
            labels = tracks.label(logits + self._offsets)
            self._visits = Visits(base.training_set, self._shots, tracks, x, labels)
            labels = select(labels)
            self.found = tracks.label(logits).sum(axis=0)
            self._balanced = labels.sum(axis=0)
            # In runs, a class with shots has its repeats discounted as visits instead.
            labels *= np.where(bare, shares[:, None], shares[:, None] ** (1 - tracks.stickiness))
            self._views = (self._balanced + 2) / (labels.sum(axis=0) + 2)
            self._evidence = replace(self._evidence, repeats=self._views * shares.mean())
            self.averages = no_frames.after(offsets, labels, typical)
            frames = self._discriminant(self._shots)
            say = config.base_weight * self._evidence.margin / (_margin(frames(x[-SAMPLE:])) + 0.5)
            self._weight = max(config.frames_weight, say)
            self.residual = self._residual(base.linear, frames)

    @property
    def outdated(self) -> bool:
        """`extend` keeps the covariance, and so takes a new visitor's look for the class's."""
        return self._visits.news

    def extend(self, x: Floats, cameras: NDArray[np.int64], new: int) -> None:
        """A quick step between full estimates: move the means by the last `new` frames."""
        frozen, tracks = self._base.linear(x), Tracks.of(cameras, self._evidence.stickiness)
        logits = frozen + self.residual.change(x)
        labels = tracks.label(logits + self._offsets)
        self._visits.add(tracks, x, labels, new)
        labels = select(labels)[-new:]
        self.found += tracks.label(logits)[-new:].sum(axis=0)
        self._balanced += labels.sum(axis=0)
        offsets, typical = x[-new:] - self._shots.origin, self._typical(x[-new:], frozen[-new:])
        self.averages = self.averages.after(offsets, labels / self._views, typical)
        self._evidence = replace(
            self._evidence, votes=self._evidence.votes + count_votes(frozen[-new:])
        )
        self.residual = self.residual_of(self._base.linear, self._shots)

    def halve_bonus(self) -> None:
        self._evidence = replace(self._evidence, bonus_share=self._evidence.bonus_share / 2)
        self.residual = self.residual_of(self._base.linear, self._shots)

    def residual_of(self, linear: Linear, shots: Sums) -> Residual:
        """The revision of a linear head that was fitted to these shots."""
        return self._residual(linear, self._discriminant(shots))

    def _residual(self, linear: Linear, frames: Linear) -> Residual:
        proposed = (linear + self._by_name) * self._config.base_weight + frames * self._weight
        worth = self._visits.frame_worth()
        return self._evidence.revise(proposed - linear, self.found, self._balanced, worth)

    def _discriminant(self, shots: Sums) -> Linear:
        worth = self._visits.frame_worth()
        counts = worth * self.averages.counts + shots.counts
        sums = worth[:, None] * self.averages.sums + shots.sums
        middle = sums.sum(axis=0) / counts.sum()
        kernel_factors = self._base.names.kernel_factors
        means, _ = posterior_means(
            kernel_factors, counts, sums - np.outer(counts, middle), self._config.prior_frames
        )
        return discriminant(means, shots.origin + middle, self._whiten)

    def _typical(self, x: Floats, frozen: Floats) -> Floats:
        """A weight for each frame. One that is barely known may well be an unknown."""
        in_distribution = self._base.open_set.in_distribution(x, frozen)
        return np.asarray(np.clip(in_distribution / TYPICAL, 0.1, 1)[:, None], np.float32)

    def _overall_covariance(self, offsets: Floats) -> Floats:
        """It takes no labels, so wrong pseudo-labels cannot confirm themselves through it."""
        count = np.float32(len(offsets) + self._shots.counts.sum())
        mean = (offsets.sum(axis=0) + self._shots.sums.sum(axis=0)) / count
        squares = (offsets.T @ offsets + self._shots.squares) / count
        return np.asarray(squares - np.outer(mean, mean), np.float32)


def _rounds(bias: float, stickiness: float) -> int:
    shuffled = np.interp(bias, (0, 1), (SKEWED_ROUNDS, SHUFFLED_ROUNDS))
    return round(np.interp(stickiness, (0, 1), (shuffled, STICKY_ROUNDS)))


def _back_to_names(base: BaseClassifier, bare: Mask, x: Floats, frozen: Floats) -> Linear:
    """The change that ranks classes without shots by their names alone, at the same level.

    What they borrowed from other classes' shots was a stand-in for frames of their own.
    """
    change = Linear.zeros(*base.weights.shape)
    if bare.any() and not bare.all():
        text = base.names.vectors[bare] * np.float32(base.names.scale)
        text -= text.mean(axis=0)
        named = Linear(base.weights[bare].mean(axis=0) + text, text @ x.mean(axis=0) * -CENTRING)
        level = (frozen[:, bare].max(axis=1) - named(x).max(axis=1)).mean()
        change.weights[bare] = named.weights - base.weights[bare]
        change.bias[bare] = named.bias + level - base.linear.bias[bare]
    return change


def _margin(logits: Floats) -> float:
    """The median lead of the best class over the next."""
    return float(np.median(np.ptp(np.sort(logits, axis=1)[:, -2:], axis=1)))
