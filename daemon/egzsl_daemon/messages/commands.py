"""Commands on the labels topic: JSON objects with an "op"."""

from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from egzsl_daemon import limits

Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_LENGTH)]
Names = Annotated[tuple[Name, ...], Meta(min_length=1, max_length=limits.CLASSES)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Sensitivity = Annotated[float, Meta(ge=0.25, le=4)]
Seconds = Annotated[float, Meta(ge=0, le=3_600)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Box = tuple[Fraction, Fraction, Fraction, Fraction]

SMALLEST_REGION = 0.01
SETTLE_SECONDS = 1.0


class Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A mistyped field must not turn a command into a broader one, such as a full rollback."""


class Op(Strict, frozen=True, tag_field="op", tag=str.lower):
    pass


class Rename(Op, frozen=True):
    name: Name = field(name="class")
    to: Name


class Forget(Op, frozen=True):
    name: Name = field(name="class")


class Remove(Op, frozen=True):
    shot: Name


class Relabel(Op, frozen=True):
    shot: Name
    to: Name


class Undo(Op, frozen=True):
    session: Count | None = None
    lesson: Name | None = None
    """With neither, it means the session that changed something last and has not been undone."""

    def __post_init__(self) -> None:
        if self.session is not None and self.lesson is not None:
            raise ValueError('give "session" or "lesson", not both')


class Rollback(Op, frozen=True):
    checkpoint: Annotated[int, Meta(ge=10**12, le=10**14)] | None = None
    """A checkpoint's id, which is its time in milliseconds. None discards all evolution."""


class Pause(Op, frozen=True):
    pass


class Resume(Op, frozen=True):
    pass


class Close(Op, frozen=True):
    through: Annotated[dict[Count, Count], Meta(max_length=1_000)] = {}
    """The last offset, by partition, of the learning sessions that this record ends."""
    lesson: Name | None = None
    """Ends this one alone."""


def _check_box(box: Box) -> None:
    left, top, right, bottom = box
    if round(min(right - left, bottom - top), 9) < SMALLEST_REGION:  # 0.03 - 0.02 is a hair less
        raise ValueError("a box is left, top, right, bottom, and at least 0.01 wide and high")


class Region(Strict, frozen=True):
    box: Box
    """Left, top, right and bottom, as fractions of the picture."""
    classes: Names | None = None

    def __post_init__(self) -> None:
        _check_box(self.box)

    @property
    def shortest_side(self) -> float:
        left, top, right, bottom = self.box
        return min(right - left, bottom - top)


class CameraSetup(Op, frozen=True, tag="camera"):
    """Replaces all that was set for a camera."""

    camera: Name
    classes: Names | None = None
    regions: Annotated[dict[Name, Region], Meta(max_length=limits.REGIONS)] = {}
    reuse: bool = True
    sensitivity: Sensitivity = 1.0
    """Multiplies the anomaly score, so a higher one calls more frames unknown."""
    objects: bool = False
    """Find the things that differ from its background, and follow them."""
    settle: Seconds = SETTLE_SECONDS
    """How long a new label must hold before it raises an event."""
    clock: Box | None = None
    """Where it prints the time on its picture. A change there is no change of scene."""

    def __post_init__(self) -> None:
        if self.clock:
            _check_box(self.clock)


class RegionParts(Strict, frozen=True):
    box: Box | UnsetType = UNSET
    classes: Names | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        if self.box is not UNSET:
            _check_box(self.box)


class SetupParts(Strict, frozen=True):
    classes: Names | UnsetType | None = UNSET
    regions: dict[Name, RegionParts | None] = {}
    """None stands for no such region."""
    reuse: bool | UnsetType = UNSET
    sensitivity: Sensitivity | UnsetType = UNSET
    objects: bool | UnsetType = UNSET
    settle: Seconds | UnsetType = UNSET
    clock: Box | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        if self.clock:
            _check_box(self.clock)


class Patch(Op, frozen=True):
    """Changes some parts of a camera's set-up, provided that others are as its sender saw them."""

    camera: Name
    set: SetupParts
    expect: SetupParts = field(default_factory=SetupParts)


ClassCommand = Rename | Forget | Remove | Relabel | Undo | Close
Command = ClassCommand | Rollback | Pause | Resume | CameraSetup | Patch
