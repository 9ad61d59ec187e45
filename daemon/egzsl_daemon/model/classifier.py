"""The classifier that answers: the base classifier's logits, corrected by adaptation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.model.answers import Answers, best_classes
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.cameras.answering import CameraClassifier, GeneralAnswer
from egzsl_daemon.model.cameras.patches import CameraView
from egzsl_daemon.model.linear import softmax

NARROW_LEAD = math.log(2)
"""In logits. An excluded look-alike that leads by less yields to an allowed class."""

Correction = Callable[[Floats, Floats], Floats]
"""From embeddings and the base classifier's logits to the logits to serve."""


@dataclass(frozen=True, eq=False)
class Classifier:
    base: BaseClassifier
    correction: Correction | None = None
    cameras: CameraClassifier | None = None

    @property
    def uses_patches(self) -> bool:
        return bool(self.cameras and self.cameras.heads.distinct)

    def answer(
        self, x: Floats, allowed: Mask | None = None, views: Sequence[CameraView] = ()
    ) -> Answers:
        """`allowed`, N x C, limits each frame to some classes. One of another class is unknown.

        `views` has one item a frame, or none.
        """
        base, count = self.base, len(x)
        by_camera = np.full(count, None)
        if not base.class_ids:
            no, less = np.zeros(count, bool), np.full(count, -1)
            top, scores = np.zeros((count, 0), np.intp), np.zeros((count, 0), np.float32)
            return Answers(top, scores, no, no, less, less.astype(np.float32), no, by_camera)
        linear = base.linear(x)
        frozen = linear if base.head is None else base.head.logits(x)
        logits = frozen if self.correction is None else self.correction(x, frozen)
        in_distribution = base.open_set.in_distribution(x, linear)
        if (far := base.open_set.elsewhere(x)).any():
            frozen[far] = logits[far] = base.names.logits(x[far])
            in_distribution[far] = base.open_set.in_distribution_by_name(x[far])
        if self.cameras and views and self.uses_patches:
            logits, favourite = logits.copy(), logits.argmax(axis=1).tolist()
            limits = np.ones_like(logits, bool) if allowed is None else allowed
            for row, view in enumerate(views):
                general = GeneralAnswer(favourite[row], in_distribution[row] >= 0, far[row])
                if own := self.cameras.answer(x[row], view, limits[row], general):
                    frozen[row], logits[row], by_camera[row] = own.frozen, own.logits, own
                    in_distribution[row] = 1 if own.known else -1
        favourite, chances = logits.argmax(axis=1), softmax(logits)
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
        known, overruled = familiar & ~background, far | (favourite != top[:, 0])
        frozen_top = frozen.argmax(axis=1)
        return Answers(
            top, scores, known, background, frozen_top, in_distribution, overruled, by_camera
        )
