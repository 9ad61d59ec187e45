"""A learning session: from a training set to the model that it teaches."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Protocol

import numpy as np

from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.choices import HeadName
from egzsl_daemon.model.cameras.heads import CameraHeads
from egzsl_daemon.model.experts import Sums
from egzsl_daemon.model.fitting import fit_linear_head
from egzsl_daemon.model.holdout import HeldOut
from egzsl_daemon.model.ios.config import IosConfig
from egzsl_daemon.model.linear import Linear
from egzsl_daemon.model.names import Names, TextSource
from egzsl_daemon.model.open_set import SAME_SCENE, OpenSetDetector
from egzsl_daemon.model.quality import poor_shots
from egzsl_daemon.model.training_set import TrainingSet
from egzsl_daemon.text import class_key


class FrameHead(Protocol):
    """A head that is not one linear layer."""

    def logits(self, x: Floats) -> Floats:
        """N x C, in the order of the training set's classes."""


@dataclass(frozen=True, eq=False)
class BaseClassifier:
    training_set: TrainingSet
    names: Names
    linear: Linear
    open_set: OpenSetDetector
    shots: Sums | None
    held_out: tuple[HeldOut, ...]
    cameras: CameraHeads
    poor: tuple[str, ...]
    """The ids of shots that were too blurred to learn from."""
    head: FrameHead | None = None
    """Answers in place of `linear`, which still finds unknowns and steers evolution."""
    _masks: dict[tuple[str, ...] | None, Mask] = field(default_factory=dict, init=False)

    @property
    def weights(self) -> Floats:
        return self.linear.weights

    @cached_property
    def class_ids(self) -> tuple[str, ...]:
        return tuple(c.id for c in self.training_set.classes)

    @cached_property
    def background(self) -> Mask:
        return np.array([c.background for c in self.training_set.classes], bool)

    def logits(self, x: Floats) -> Floats:
        return self.linear(x) if self.head is None else self.head.logits(x)

    def mask_of(self, names: tuple[str, ...] | None) -> Mask:
        """The classes that a camera with this limit may answer."""
        if names not in self._masks:
            keys, classes = set(map(class_key, names or ())), self.training_set.classes
            listed = np.array([names is None or class_key(c.name) in keys for c in classes], bool)
            self._masks[names] = listed | self.background
        return self._masks[names]

    def has_shot_like(self, embedding: Floats, class_index: int) -> bool:
        """Whether one of a class's shots shows the same scene."""
        shots = self.training_set.embeddings[self.training_set.labels == class_index]
        return bool((2 - 2 * (shots @ embedding) < SAME_SCENE * self.names.cosine_per_logit).any())

    def with_head(self, head: FrameHead) -> BaseClassifier:
        """The same lesson answered by another head, with unknowns and evolution as before."""
        return replace(self, head=head)


def teach(
    training_set: TrainingSet,
    text: TextSource,
    head: HeadName = "linear",
    previous: BaseClassifier | None = None,
    config: IosConfig | None = None,
) -> BaseClassifier:
    """The model that a training set teaches. `previous` saves work and never changes the result.

    `config` picks an ablation of the IOS head.
    """
    names = Names.encode(training_set.classes, text)
    poor = poor_shots(training_set.embeddings, training_set.labels, text)
    poor_ids = tuple(compress(training_set.shot_ids, poor))
    usable = training_set.only(~poor) if poor_ids else training_set
    fit = fit_linear_head(names, usable.embeddings, usable.labels)
    held_out = tuple(each.among(np.flatnonzero(~poor)) for each in fit.held_out)
    # The IOS head is chosen for its own answers, which a camera's head would overrule.
    placed = usable if head == "linear" else replace(usable, views=())
    cameras = CameraHeads(placed, names, previous.cameras if previous else None)
    base = BaseClassifier(
        training_set, names, fit.linear, fit.open_set, fit.shots, held_out, cameras, poor_ids
    )
    if head == "linear":
        return base
    from egzsl_daemon.model.ios.teaching import teach_ios  # It imports torch.

    ios = teach_ios(usable, text, previous and previous.head, config or IosConfig())
    return base.with_head(ios) if ios else base
