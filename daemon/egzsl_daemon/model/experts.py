"""The linear layers that the taught model is a weighted sum of: names, and shots seen two ways."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.model.gaussians import discriminant, posterior_means, whitening
from egzsl_daemon.model.linear import Linear
from egzsl_daemon.model.names import Names

# Priors, in shots: for a class's mean, and for the covariance being a sphere.
MEAN_STRENGTH = 2.0
SPHERE_STRENGTH = 50
# Added to the covariance, in mean variances, for the sharp and the smooth expert.
SHARP_RIDGE, SMOOTH_RIDGE = 0.02, 3.0
OVERALL_RIDGE = 2.0
# Shots from one fixed camera can be near-identical, though later frames will not be.
LEAST_SPREAD = 0.3
# The squared distance of a class from the centre, when one class cannot show it.
# Like other distances, it is in units of the cosine that is worth one logit.
LONE_CLASS_DISTANCE = 10
# The share of a name's head start, its logit on the average shot, that is taken away.
CENTRING = 0.4
EFFECTIVE_DIMENSIONS = 25


@dataclass(frozen=True)
class Sums:
    """All that a fit needs of some shots, taken about `origin` to keep their precision."""

    origin: Floats
    counts: Floats
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, x: Floats, labels: Indexes, classes: int, origin: Floats) -> Self:
        x = x - origin
        sums = np.zeros((classes, x.shape[1]), np.float32)
        np.add.at(sums, labels, x)
        return cls(origin, np.bincount(labels, minlength=classes).astype(np.float32), sums, x.T @ x)

    def without(self, x: Floats, labels: Indexes) -> Sums:
        part = self.of(x, labels, len(self.counts), self.origin)
        counts = self.counts - part.counts
        sums = (self.sums - part.sums) * (counts > 0)[:, None]
        return Sums(self.origin, counts, sums, self.squares - part.squares)

    def covariance(self) -> Floats:
        """Of all the shots together, whatever their class."""
        count, total = float(self.counts.sum()), self.sums.sum(axis=0)
        scatter = self.squares - np.outer(total, total / count)
        return np.asarray(scatter / max(count - 1, 1), np.float32)


class Experts(NamedTuple):
    taught_names: Linear
    """Text logits, as far as a class has shots."""
    bare_names: Linear
    """Text logits, as far as it has none."""
    centring: Linear
    """Takes away more of each name's head start, or less."""
    sharp: Linear
    """A discriminant that believes the shots' covariance."""
    smooth: Linear
    """One that believes only its main directions."""
    posterior_variance: Linear
    """A bonus for having few shots, so that well-taught classes do not crowd out new ones."""

    def names_alone(self) -> Experts:
        return Experts(self.taught_names, self.bare_names, *(expert * 0 for expert in self[2:]))


@dataclass(frozen=True)
class Geometry:
    """Where the shots lie."""

    centre: Floats
    shot_means: Floats
    counts: Floats
    whiten: Floats
    spread: float
    """The mean squared distance of a shot from its class's mean."""
    between: float
    """The mean squared distance of a class's mean from the centre."""

    @cached_property
    def white_means(self) -> Floats:
        return np.asarray((self.shot_means - self.centre) @ self.whiten)


def fit_experts(names: Names, shots: Sums) -> tuple[Experts, Geometry]:
    counts, has_shots = shots.counts, shots.counts > 0
    taught, dimension = int(has_shots.sum()), len(shots.origin)
    averages = np.asarray(shots.sums / np.maximum(counts, 1)[:, None], np.float32)
    middle = averages[has_shots].mean(axis=0)
    offsets = averages[has_shots] - middle
    between = float((offsets**2).sum()) / max(taught - 1, 1) + 1e-7
    if taught == 1:
        between = LONE_CLASS_DISTANCE * names.cosine_per_logit

    # Part of a class's mean lies along its name; the shots say how much.
    words = names.centred[has_shots] - names.centred[has_shots].mean(axis=0)
    caution = 2 * (names.centred**2).sum(axis=1).mean() + 1e-12
    slope = max(0.0, float((offsets * words).sum() / ((words**2).sum() + caution)))
    expected = np.float32(slope) * names.centred
    # The mean of a few unit vectors lies further out than the centre of all classes does. Pulling
    # it in lets even a lone class stand apart from those that have only names.
    centre = (shots.origin + middle) * np.float32(1 - min(between / taught, 0.5))
    centre -= expected[has_shots].mean(axis=0)
    surprise = shots.sums + counts[:, None] * (shots.origin - centre - expected)
    means, posterior_variance = posterior_means(
        names.kernel_factors, counts, surprise, MEAN_STRENGTH
    )
    means += expected

    scatter = np.asarray(shots.squares - shots.sums.T @ averages, np.float32)
    freedom = float(counts.sum()) - taught
    spread = max((float(np.trace(scatter)) + between) / (freedom + 1), LEAST_SPREAD * between)
    covariance, variance = scatter / np.float32(freedom + SPHERE_STRENGTH), spread / dimension
    sphere = variance - float(np.trace(covariance)) / dimension
    sharp = whitening(covariance, sphere + SHARP_RIDGE * variance)
    smooth = whitening(covariance, sphere + SMOOTH_RIDGE * variance)

    shot_means = shots.origin + averages
    text = names.centred * np.float32(names.scale)
    flat, head_start = np.zeros_like(text), text @ centre * np.float32(taught / (taught + 2))
    by_name = Linear(text, _lift(text, shot_means, counts) - np.float32(CENTRING) * head_start)
    # A longer embedding spreads the same information over more dimensions.
    worth = EFFECTIVE_DIMENSIONS / dimension
    experts = Experts(
        taught_names=by_name.by_class(1 - posterior_variance),
        bare_names=by_name.by_class(posterior_variance),
        centring=Linear(flat, -head_start),
        sharp=discriminant(means, centre, sharp) * worth,
        smooth=discriminant(means, centre, smooth) * (worth * (1 + SMOOTH_RIDGE)),
        posterior_variance=Linear(flat, posterior_variance),
    )
    # Of all shots together, so that it changes little when some are held out.
    overall = shots.covariance()
    ridge = OVERALL_RIDGE * max(float(np.trace(overall)), between) / dimension
    whiten = whitening(overall, ridge)
    return experts, Geometry(centre, shot_means, counts, whiten, spread, between)


def _lift(text: Floats, shot_means: Floats, counts: Floats) -> Floats:
    """Brings a name level with the best on its own shots, while few classes have any."""
    logits = shot_means @ text.T
    behind: Floats = (logits.max(axis=1) - logits.diagonal()) * (counts > 0)
    return behind / np.float32(np.count_nonzero(counts))
