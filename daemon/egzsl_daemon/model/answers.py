"""What the model says about a batch of frames."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.arrays import Floats, Indexes, Mask

TOP = 5


@dataclass(frozen=True)
class Answers:
    top: Indexes
    """N x min(5, C) class indexes, best first."""
    scores: Floats
    """The chance that each of `top` is right. Exactly 0 for a class that is not allowed."""
    known: Mask
    """The frame gets its best class as its label."""
    background: Mask
    """It would, but that is a background class."""
    frozen: Indexes
    """The taught model's top class; -1 while there are no classes."""
    in_distribution: Floats
    """How much a frame looks like any allowed class. Below 0 it is an unknown."""
    overruled: Mask
    """A limit or the names alone chose the answer, so the frame is no example of it."""
    by_camera: NDArray[np.object_]
    """A CameraAnswer where a camera's head answered, and None elsewhere."""

    def select(self, rows: Indexes | Mask | slice | list[int]) -> Answers:
        return Answers(*(getattr(self, field.name)[rows] for field in fields(self)))


def best_classes(logits: Floats) -> Indexes:
    """A few passes of argmax: much quicker than sorting a thousand classes."""
    left = np.maximum(logits, np.finfo(np.float32).min)
    rows = np.arange(len(left))
    top = np.empty((len(left), min(TOP, left.shape[1])), np.intp)
    for rank in range(top.shape[1]):
        top[:, rank] = left.argmax(axis=1)
        left[rows, top[:, rank]] = -np.inf
    return top
