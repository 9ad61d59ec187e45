"""The yardstick: the taught and the evolved model, on shots that neither was fitted to."""

import math
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.learning.evolution.estimate import Estimate
from egzsl_daemon.learning.taught import Taught

TOLERANCE = 0.02


@dataclass(frozen=True)
class Verdict:
    frozen: float
    evolved: float
    worse: bool
    """By more than the tolerance, and more than chance explains."""


def judge(taught: Taught, estimate: Estimate) -> Verdict | None:
    """None when no class has two shots."""
    if not taught.held_out:
        return None
    outcomes = []
    for held_out in taught.held_out:
        rows = held_out.fold.sample
        x, labels = taught.curriculum.embeddings[rows], taught.curriculum.labels[rows]
        logits = held_out.model(x)
        revised = estimate.revision_of(held_out.model, held_out.rest)(x, logits)
        outcomes.append([logits.argmax(axis=1) == labels, revised.argmax(axis=1) == labels])
    before, after = np.concatenate(outcomes, axis=1)
    lost, chance = before.sum() - after.sum(), 1.5 * math.sqrt((before != after).sum())
    worse = lost > max(TOLERANCE * len(before), chance)
    return Verdict(float(before.mean()), float(after.mean()), bool(worse))
