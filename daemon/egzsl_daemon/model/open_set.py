"""Whether a frame belongs to any class at all.

A class with shots is judged against how its own held-out shots look, and a class without them by
how its name fares against generic words.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.model.experts import Geometry
from egzsl_daemon.model.linear import unit
from egzsl_daemon.model.names import Names

# The share of known frames that each of the two tests may reject, were its scores normal.
FALSE_ALARMS = 0.021
LEAST_HELD_OUT = 4
# Each test's weights on the cues: nearness, direction, logit and name.
EMPHASIS = np.array([[2, 1, 0, 1], [0.5, 1, 1.5, 2.5]], np.float32)
# By about this much each cue shifts when the held-out shots return to the fit.
SLACK = np.array([0.12, 0.04, 0.5, 0.3], np.float32)
# Distances are squared, and in units of the cosine that is worth one logit.
# A frame within this distance of a class's shots is never unknown.
SAME_SCENE = 12
# A small lesson often comes from one minute of one camera, and shows too little of what varies.
# It adds about half the squared distance between its classes, up to this much.
SMALL_LESSON, UNSEEN_VARIETY = 30, 20
# In logits: how far one name may fall behind the generic words together.
NAME_HANDICAP = 3.2
# Shots say nothing of a frame this far from them, and this many times their own spread.
ELSEWHERE, ELSEWHERE_SPREADS = 40, 4
# In logits: how much less a name may lead, and score, on such a frame than on its shots.
LEAD_SLACK, LOGIT_SLACK = 2, 5


def cues(names: Names, geometry: Geometry, x: Floats, logits: Floats) -> Floats:
    """N x 4 signs that a frame belongs to its best class: nearness, direction, logit and name."""
    best = logits.argmax(axis=1)
    frames = (x - geometry.centre) @ geometry.whiten
    means = geometry.white_means[best]
    distance = ((frames - means) ** 2).sum(axis=1) / _blur(geometry.counts[best])
    direction = (unit(frames) * unit(means)).sum(axis=1)
    name = names.scale * (x * names.vectors[best]).sum(axis=1) - names.generic_logit(x)
    return np.stack([-np.log(distance + 1e-6), direction, logits.max(axis=1), name], axis=1)


@dataclass(frozen=True)
class Tests:
    """Two linear tests of the cues: for another kind of scene, and for another kind of thing."""

    weights: Floats
    thresholds: Floats

    @classmethod
    def fit(cls, held_out: Floats, name_weight: float) -> Self | None:
        count = len(held_out)
        if count < LEAST_HELD_OUT:
            return None
        emphasis = EMPHASIS.T * np.array([[1], [1], [1], [name_weight]], np.float32)
        weights = emphasis / np.hypot(held_out.std(axis=0), SLACK)[:, None]
        weights /= np.sqrt((held_out @ weights).var(axis=0, ddof=1) + SLACK**2 @ weights**2)
        # A prediction interval, which widens when there are few shots.
        margin = stdtrit(count - 1, FALSE_ALARMS) * np.sqrt(1 + 1 / count)
        return cls(weights, ((held_out @ weights).mean(axis=0) + margin).astype(np.float32))


@dataclass(frozen=True)
class OpenSetDetector:
    names: Names
    geometry: Geometry | None = None
    tests: Tests | None = None

    def in_distribution(self, x: Floats, logits: Floats) -> Floats:
        """Below 0 for an unknown, in about standard deviations. `logits` are the linear head's."""
        if self.geometry is None:
            return self._by_name(x)
        best = logits.argmax(axis=1)
        counts = self.geometry.counts[best]
        unseen = min(1.2 * self.geometry.between, UNSEEN_VARIETY * self.names.cosine_per_logit)
        unseen /= 1 + (float(self.geometry.counts.sum()) / SMALL_LESSON) ** 2
        radius = SAME_SCENE * self.names.cosine_per_logit * _blur(counts) + unseen
        distance = ((x - self.geometry.shot_means[best]) ** 2).sum(axis=1)
        if self.tests is None:
            result = np.maximum(self._by_name(x), np.where(counts > 0, 1 - distance / radius, -9))
        else:
            scores = cues(self.names, self.geometry, x, logits) @ self.tests.weights
            scene, thing = (scores - self.tests.thresholds).T
            result = np.where(scene < 0, np.minimum(scene, thing), thing)
            result = np.where(distance < radius, np.maximum(result, 0), result)
            result[counts == 0] = self._by_name(x[counts == 0])
        return np.asarray(result, np.float32)

    def elsewhere(self, x: Floats) -> Mask:
        """Which frames show another place than the shots do, so that only the names apply."""
        if self.geometry is None:
            return np.zeros(len(x), bool)
        has_shots, unit_distance = self.geometry.counts > 0, self.names.cosine_per_logit
        limit = max(ELSEWHERE * unit_distance, ELSEWHERE_SPREADS * self.geometry.spread)
        limit *= 1 + (has_shots.sum() / SMALL_LESSON) ** 2  # Many classes do show what varies.
        if limit >= 4:  # Unit vectors lie no further apart.
            return np.zeros(len(x), bool)
        means = self.geometry.shot_means[has_shots]
        return np.asarray((1 + (means**2).sum(axis=1) - 2 * x @ means.T).min(axis=1) > limit)

    def in_distribution_by_name(self, x: Floats) -> Floats:
        """For the names' own answer. A name with shots must fit those too, and about as well."""
        in_distribution = self._by_name(x)
        if self.geometry is None:
            return in_distribution
        logits = self.names.logits(x)
        best = logits.argmax(axis=1)
        shots = unit(self.geometry.shot_means[best])
        on_shots = self.names.logits(shots)
        earned = (on_shots.argmax(axis=1) == best) & (self._by_name(shots) >= 0)
        earned &= self.names.lead(x) > self.names.lead(shots) - LEAD_SLACK
        earned &= logits.max(axis=1) > on_shots.max(axis=1) - LOGIT_SLACK
        return np.where(earned | (self.geometry.counts[best] == 0), in_distribution, np.float32(-1))

    def _by_name(self, x: Floats) -> Floats:
        # More names give an unknown more chances.
        handicap = NAME_HANDICAP - math.log(len(self.names.vectors)) / 2
        return np.asarray((self.names.lead(x) + handicap) / 2, np.float32)


def _blur(counts: Floats) -> Floats:
    """How much further a frame lies from the mean of a few shots than from the true mean."""
    return np.asarray(1 + 1 / np.maximum(counts, 1), np.float32)
