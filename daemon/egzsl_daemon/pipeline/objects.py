"""The objects in a batch's frames."""

from dataclasses import dataclass

from egzsl_daemon.arrays import Floats
from egzsl_daemon.messages.outputs import Box, ObjectAnswer
from egzsl_daemon.model.answers import Answers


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
