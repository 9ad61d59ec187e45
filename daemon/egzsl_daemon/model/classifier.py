"""The classifier that answers: the base classifier's logits, corrected by adaptation."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.model.answers import Answers, best_classes
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.linear import softmax

NARROW_LEAD = math.log(2)
"""In logits. An excluded look-alike that leads by less yields to an allowed class."""

Correction = Callable[[Floats, Floats], Floats]
"""From embeddings and the base classifier's logits to the logits to serve."""


@dataclass(frozen=True, eq=False)
class Classifier:
    base: BaseClassifier
    correction: Correction | None = None

    def answer(self, x: Floats, allowed: Mask | None = None) -> Answers:
        """`allowed`, N x C, limits each frame to some classes. One of another class is unknown."""
        base, count = self.base, len(x)
        if not base.class_ids:
            no, less = np.zeros(count, bool), np.full(count, -1)
            top, scores = np.zeros((count, 0), np.intp), np.zeros((count, 0), np.float32)
            return Answers(top, scores, no, no, less, less.astype(np.float32), no)
        linear = base.linear(x)
        frozen = linear if base.head is None else base.head.logits(x)
        logits = frozen if self.correction is None else self.correction(x, frozen)
        favourite, chances = logits.argmax(axis=1), softmax(logits)
        in_distribution = base.open_set.in_distribution(x, linear)
        if allowed is not None:
            best, lowest = logits.max(axis=1), np.finfo(np.float32).min / 2
            frozen, logits = np.where(allowed, frozen, lowest), np.where(allowed, logits, lowest)
            # Chances are not shared out again: a limit says nothing of what a frame shows.
            chances *= allowed
            margin = logits.max(axis=1) - best + NARROW_LEAD
            np.minimum(in_distribution, margin, out=in_distribution, where=margin < 0)
        top = best_classes(logits)
        scores, familiar = np.take_along_axis(chances, top, axis=1), in_distribution >= 0
        background = familiar & base.background[top[:, 0]]
        known, overruled = familiar & ~background, favourite != top[:, 0]
        return Answers(
            top, scores, known, background, frozen.argmax(axis=1), in_distribution, overruled
        )
