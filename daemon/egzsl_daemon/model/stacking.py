"""How far to trust each expert, learned from shots that it was not fitted on.

The fit is by likelihood, so the same step calibrates the scores.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.model.experts import Experts
from egzsl_daemon.model.linear import Linear, log_sum_exp, softmax

RIVALS = 32
# The share of shots expected to carry a wrong label. Without it, one such shot in a small lesson
# bends the weights until it fits, which spoils the model and hides the shot from the report.
MISLABELLED = 0.02


@dataclass(frozen=True)
class Prior:
    """What is believed of each expert's weight before any shot is held out."""

    mean: Floats
    deviation: Floats
    least: Floats

    @classmethod
    def given(cls, counts: Floats) -> Self:
        share, taught = float((counts > 0).mean()), np.count_nonzero(counts)
        # The shots of a few classes say little about the names of the others.
        open_mind = 0.5 if share == 1 else min(0.5, 0.05 * taught)
        beliefs = {
            "taught_names": (1 - 0.5 * share, open_mind, 0),
            "bare_names": (1 - 0.3 * share, open_mind, 0 if share == 1 else 0.3),
            "centring": (0, 0.5 * open_mind, -np.inf),
            "sharp": (0.4, 1, 0),
            "smooth": (0.6, 1, -np.inf),
            "posterior_variance": (0, 2, -np.inf),
        }
        return cls(*np.array([beliefs[name] for name in Experts._fields], np.float32).T)


@dataclass(frozen=True)
class Trial:
    """Each expert's logits for held-out shots: N x rivals x experts, the true class first."""

    logits: Floats
    labels: Indexes

    @classmethod
    def of(cls, experts: Experts, x: Floats, labels: Indexes, prior: Prior) -> Self:
        return cls.ranked(np.stack([expert(x) for expert in experts], axis=-1), labels, prior)

    @classmethod
    def ranked(cls, logits: Floats, labels: Indexes, prior: Prior) -> Self:
        """From N x classes x experts."""
        rank = logits @ prior.mean
        rank[np.arange(len(labels)), labels] = np.inf
        rivals = np.argsort(-rank, axis=1)[:, :RIVALS]
        return cls(np.take_along_axis(logits, rivals[..., None], axis=1), labels)


def fit_stacking_weights(prior: Prior, classes: int, *groups: list[Trial]) -> Floats:
    """The most probable weights. Each group counts alike, and within it each class."""
    logits = np.concatenate([trial.logits for group in groups for trial in group])
    shares = np.concatenate([_class_balance(group) for group in groups])
    shares *= shares.sum() / (shares**2).sum()  # Adds up to the effective number of shots.
    logits = (logits - logits[:, :1]) * prior.deviation
    mistake = np.float32(np.log(MISLABELLED / classes))
    start = logits @ (prior.mean / prior.deviation)

    def loss(step: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        mixed = start + logits @ step.astype(np.float32)
        surprise = log_sum_exp(mixed)
        capped = -np.logaddexp(-surprise, mistake)
        belief = shares * np.exp(capped - surprise)  # Falls to 0 for a label that must be wrong.
        slope = np.tensordot(softmax(mixed) * belief[:, None], logits, axes=2)
        return float(shares @ capped + step @ step / 2), slope + step

    bounds = [(least, None) for least in (prior.least - prior.mean) / prior.deviation]
    step = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.asarray(prior.mean + step * prior.deviation, np.float32)


def blend(experts: Experts, stacking_weights: Floats) -> Linear:
    first, *rest = (
        expert * float(weight) for expert, weight in zip(experts, stacking_weights, strict=True)
    )
    return sum(rest, first)


def _class_balance(trials: list[Trial]) -> Floats:
    labels = np.concatenate([trial.labels for trial in trials])
    shares = 1 / np.bincount(labels)[labels]
    return np.asarray(shares / shares.sum(), np.float32)
