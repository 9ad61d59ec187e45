"""A learning session: from a curriculum to the model that it teaches."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.choices import HeadName
from egzsl_daemon.learning.curriculum import Curriculum
from egzsl_daemon.learning.experts import Sums
from egzsl_daemon.learning.fitting import fit_linear_head
from egzsl_daemon.learning.holdout import HeldOut
from egzsl_daemon.learning.ios.recipe import Recipe
from egzsl_daemon.learning.linear import Linear
from egzsl_daemon.learning.names import Names, TextSource
from egzsl_daemon.learning.strangers import SAME_SCENE, Strangers


class FrameHead(Protocol):
    """A head that is not one linear layer."""

    def logits(self, x: Floats) -> Floats:
        """N x C, in the order of the curriculum's classes."""


@dataclass(frozen=True, eq=False)
class Taught:
    curriculum: Curriculum
    names: Names
    linear: Linear
    strangers: Strangers
    shots: Sums | None
    held_out: tuple[HeldOut, ...]
    head: FrameHead | None = None
    """Answers in place of `linear`, which still finds strangers and steers evolution."""

    @property
    def weights(self) -> Floats:
        return self.linear.weights

    @cached_property
    def class_ids(self) -> tuple[str, ...]:
        return tuple(c.id for c in self.curriculum.classes)

    @cached_property
    def background(self) -> Mask:
        return np.array([c.background for c in self.curriculum.classes], bool)

    def logits(self, x: Floats) -> Floats:
        return self.linear(x) if self.head is None else self.head.logits(x)

    def knows(self, x: Floats) -> Mask:
        """Which frames are neither strangers nor background."""
        if not self.class_ids or not len(x):
            return np.zeros(len(x), bool)
        logits = self.linear(x)
        familiar = self.strangers.familiarity(x, logits) >= 0
        return np.asarray(familiar & ~self.background[logits.argmax(axis=1)], bool)

    def has_shot_like(self, embedding: Floats, class_index: int) -> bool:
        """Whether one of a class's shots shows the same scene."""
        shots = self.curriculum.embeddings[self.curriculum.labels == class_index]
        return bool((2 - 2 * (shots @ embedding) < SAME_SCENE * self.names.grain).any())

    def with_head(self, head: FrameHead) -> "Taught":
        """The same lesson answered by another head, with unknowns and evolution as before."""
        return replace(self, head=head)


def teach(
    curriculum: Curriculum,
    text: TextSource,
    head: HeadName = "linear",
    previous: Taught | None = None,
    recipe: Recipe | None = None,
) -> Taught:
    """The model that a curriculum teaches. `previous` saves work and never changes the result.

    `recipe` picks an ablation of the IOS head.
    """
    names = Names.encode(curriculum.classes, text)
    fit = fit_linear_head(names, curriculum.embeddings, curriculum.labels)
    taught = Taught(curriculum, names, fit.linear, fit.strangers, fit.shots, fit.held_out)
    if head == "linear":
        return taught
    from egzsl_daemon.learning.ios.teaching import teach_ios  # It imports torch.

    ios = teach_ios(curriculum, text, previous and previous.head, recipe or Recipe())
    return taught.with_head(ios) if ios else taught
