"""What the daemon publishes: predictions and events."""

from typing import Any, Literal

import msgspec

AnswerStatus = Literal["known", "unknown", "background", "blank"]
"""The label is None for all but the first."""
ViewStatus = AnswerStatus | Literal["silent"]

encode = msgspec.json.Encoder().encode


class Ranked(msgspec.Struct, gc=False):
    label: str
    score: float


class RegionAnswer(msgspec.Struct, omit_defaults=True, gc=False):
    region: str
    label: str | None
    score: float
    top: list[Ranked]
    reused: bool = False


class Prediction(msgspec.Struct, omit_defaults=True, gc=False):
    id: str | int
    camera: str | None
    topic: str
    partition: int
    offset: int
    timestamp: int
    label: str | None
    score: float
    top: list[Ranked]
    model_version: str
    file: str | None = None
    regions: list[RegionAnswer] | None = None
    reused: bool = False
    skipped: bool = False


class LabelEvent(msgspec.Struct, tag="label"):
    camera: str | None
    region: str | None
    label: str | None
    previous: str | None
    timestamp: int


class ModelEvent(msgspec.Struct, tag="model"):
    replica: str
    model_version: str
    labels_through: dict[int, int]
    """The last offset applied, by partition of the labels topic."""
    timestamp: int
    reason: str
    """One of start, lesson, checkpoint, rollback and guard."""
    detail: str = ""
    classes: int = 0
    shots: int = 0
    labels_lost: int = 0
    session: dict[str, Any] | None = None
    """The report on the latest learning session."""
    model: str = ""
    group: str = ""
