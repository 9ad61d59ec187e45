"""The gate: the base and the adapted classifier, on shots that neither was fitted to."""

import math
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.adaptation.fit import AdaptationFit
from egzsl_daemon.model.base_classifier import BaseClassifier


@dataclass(frozen=True)
class GateResult:
    frozen: float
    evolved: float
    worse: bool
    """By more than the tolerance, and more than chance explains."""


def evaluate_gate(base: BaseClassifier, fit: AdaptationFit, tolerance: float) -> GateResult | None:
    """None when no class has two shots.

    The class prior is left out, since the shots do not come in the stream's shares.
    """
    if not base.held_out:
        return None
    outcomes = []
    for held_out in base.held_out:
        rows = held_out.fold.sample
        x, labels = base.training_set.embeddings[rows], base.training_set.labels[rows]
        logits = held_out.model(x)
        revised = fit.residual_of(held_out.rest)(x, logits)
        outcomes.append([logits.argmax(axis=1) == labels, revised.argmax(axis=1) == labels])
    before, after = np.concatenate(outcomes, axis=1)
    lost, chance = before.sum() - after.sum(), 1.5 * math.sqrt((before != after).sum())
    worse = lost > max(tolerance * len(before), chance)
    return GateResult(float(before.mean()), float(after.mean()), bool(worse))
