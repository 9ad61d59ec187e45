"""What the daemon publishes: predictions and events."""

from typing import Any, Literal

import msgspec

AnswerStatus = Literal["known", "unknown", "background", "blank"]
"""The label is None for all but the first."""
ViewStatus = AnswerStatus | Literal["silent"]
Phase = Literal["began", "changed", "ended"]
Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""

encode = msgspec.json.Encoder().encode


class Ranked(msgspec.Struct, gc=False):
    label: str
    score: float


class RegionAnswer(msgspec.Struct, omit_defaults=True, gc=False):
    region: str
    label: str | None
    status: AnswerStatus
    score: float
    top: list[Ranked]
    reused: bool = False
    anomaly: float | None = None
    counts: dict[str, int] | None = None
    """The labelled objects in it, by class. None unless the camera finds objects."""


class ObjectAnswer(msgspec.Struct, omit_defaults=True, gc=False):
    track: int
    box: Box
    label: str | None
    status: AnswerStatus
    score: float
    zones: tuple[str, ...] = ()
    """The regions that it stands in."""


class Prediction(msgspec.Struct, omit_defaults=True, gc=False):
    id: str | int
    camera: str | None
    topic: str
    partition: int
    offset: int
    timestamp: int
    label: str | None
    status: AnswerStatus
    score: float
    top: list[Ranked]
    model: str
    group: str
    model_version: str
    file: str | None = None
    regions: list[RegionAnswer] | None = None
    reused: bool = False
    skipped: bool = False
    anomaly: float | None = None
    """How unlike its camera's shots the frame is. Over 1 it is unknown."""
    objects: list[ObjectAnswer] | None = None
    """None unless the camera finds objects."""
    objects_cut: bool = False
    """The frame held more than one frame's work, so `objects` may lack some."""


class LabelEvent(msgspec.Struct, tag="label"):
    camera: str | None
    region: str | None
    label: str | None
    previous: str | None
    status: AnswerStatus
    timestamp: int
    id: str | int
    """This and the next three are of the frame that settled it."""
    partition: int
    offset: int
    score: float
    model: str
    group: str


class StatusEvent(msgspec.Struct, tag="status", kw_only=True):
    camera: str | None
    region: str | None
    label: str | None
    status: ViewStatus
    previous: ViewStatus | None
    timestamp: int
    id: str | int | None = None
    """This and the next three are None when a camera falls silent or comes back."""
    partition: int | None = None
    offset: int | None = None
    score: float | None = None
    model: str
    group: str


class ObjectEvent(msgspec.Struct, tag="object", kw_only=True):
    """A track began, changed its label, status or zones, or ended."""

    camera: str
    track: int
    """No other track of the camera has this number, before or after a restart."""
    phase: Phase
    label: str | None
    previous: str | None
    """The label in the track's previous event."""
    status: AnswerStatus
    score: float
    box: Box
    zones: tuple[str, ...]
    """The regions that it stands in. Of one that has ended, those that it last stood in."""
    began: int
    """The timestamp of its first frame."""
    timestamp: int
    """This, `box` and the next three are of the last frame that showed it."""
    id: str | int
    partition: int
    offset: int
    model: str
    group: str


class ModelEvent(msgspec.Struct, tag="model"):
    replica: str
    model_version: str
    labels_through: dict[int, int]
    """The last offset applied, by partition of the labels topic."""
    timestamp: int
    reason: str
    """One of start, lesson, checkpoint, rollback, refusal and guard."""
    detail: str = ""
    classes: int = 0
    shots: int = 0
    labels_lost: int = 0
    session: dict[str, Any] | None = None
    """The report on the latest learning session."""
    model: str = ""
    group: str = ""
