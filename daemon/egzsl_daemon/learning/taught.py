"""A learning session: from a curriculum to the model that it teaches."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.learning.curriculum import Curriculum
from egzsl_daemon.learning.linear import Linear
from egzsl_daemon.learning.names import TextSource, name_vectors
from egzsl_daemon.learning.sketch import fit

HeadName = Literal["linear", "ios"]


class FrameHead(Protocol):
    """A head that is not one linear layer."""

    def logits(self, x: Floats) -> Floats:
        """N x C, in the order of the curriculum's classes."""


@dataclass(frozen=True, eq=False)
class Taught:
    curriculum: Curriculum
    names: Floats
    logit_scale: float
    linear: Linear
    head: FrameHead | None = None
    """Answers in place of `linear`, which still steers evolution."""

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

    def with_head(self, head: FrameHead) -> "Taught":
        """The same lesson answered by another head, with unknowns and evolution as before."""
        return replace(self, head=head)


def teach(
    curriculum: Curriculum,
    text: TextSource,
    head: HeadName = "linear",
    previous: Taught | None = None,
) -> Taught:
    """The model that a curriculum teaches. `previous` saves work and never changes the result."""
    names = name_vectors(curriculum.classes, text)
    linear = fit(names, text.logit_scale, curriculum.embeddings, curriculum.labels)
    return Taught(curriculum, names, text.logit_scale, linear)
