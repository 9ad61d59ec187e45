"""The objects in a batch's frames."""

from collections.abc import Sequence
from dataclasses import dataclass

from egzsl_daemon.arrays import Floats
from egzsl_daemon.messages.outputs import Box, ObjectAnswer
from egzsl_daemon.model.answers import Answers

MARGIN = 0.08
"""Around a crop, as a share of its longer side."""


@dataclass(frozen=True)
class Found:
    """A track, as one frame shows it."""

    answer: ObjectAnswer
    crop: Box
    """The part of the frame that the encoder would see of it."""
    x: Floats
    """The pooled embedding of its crops."""
    answers: Answers
    """One row, for `x`."""
    encoded: bool
    """This frame's crop is one of those."""


@dataclass(frozen=True)
class FrameObjects:
    found: list[Found]
    cut: bool = False
    """The frame held more than one frame's work."""


def crop_of(box: Box, size: Sequence[int]) -> Box:
    """What the encoder sees of an object, in a picture of this width and height."""
    (width, height), (left, top, right, bottom) = size, box
    margin = MARGIN * max((right - left) * width, (bottom - top) * height)
    x, y = margin / width, margin / height
    return max(0, left - x), max(0, top - y), min(1, right + x), min(1, bottom + y)
