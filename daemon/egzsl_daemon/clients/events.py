"""The cameras' events as their listeners read them, whichever release wrote them."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import msgspec
from confluent_kafka import Message

from egzsl_daemon import limits
from egzsl_daemon.kafka.reader import json_values

LAST_TIME = 253_402_000_000_000
"""In the year 9999, where calendars end."""

Time = Annotated[int, msgspec.Meta(ge=0, le=LAST_TIME)]
Number = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Name = Annotated[str, msgspec.Meta(max_length=limits.NAME_LENGTH)]


class FrameRef(msgspec.Struct, frozen=True, gc=False):
    camera: str
    """Empty for frames that name none."""
    partition: int
    offset: int
    timestamp: int


class CameraEvent(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """A label, status or object event."""

    type: Literal["label", "status", "object"]
    timestamp: Time
    camera: Name | None = None
    region: Name | None = None
    label: Name | None = None
    status: Name = ""
    previous: Name | None = None
    score: float | None = None
    id: str | int | None = None
    partition: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] | None = None
    offset: Number | None = None
    group: str | None = None
    track: Number | None = None
    phase: str | None = None
    began: Time | None = None
    zones: tuple[Name, ...] = ()
    box: tuple[float, float, float, float] | None = None

    def __post_init__(self) -> None:
        self.status = self.status or ("unknown" if self.label is None else "known")

    @property
    def frame(self) -> FrameRef | None:
        if self.partition is None or self.offset is None:
            return None
        return FrameRef(self.camera or "", self.partition, self.offset, self.timestamp)

    @property
    def of_silence(self) -> bool:
        """Such an event is timed by the daemon's clock, and says nothing new of the scene."""
        return self.type == "status" and "silent" in (self.status, self.previous)

    def is_object_at(self, box: Sequence[float] | None) -> bool:
        """Whether that box of its frame holds the same thing, give or take a quarter of its size.

        A track gets a new number when its frames are answered again after a crash.
        """
        if self.box is None or box is None:
            return False
        left, top, right, bottom = self.box
        sides = (right - left, bottom - top) * 2
        return all(abs(a - b) <= side / 4 for a, b, side in zip(self.box, box, sides, strict=True))


def camera_events(messages: list[Message], group: str) -> Iterator[CameraEvent]:
    """Those of one group, since a model on trial writes to the same topic."""
    return (each for each in json_values(messages, CameraEvent) if each.group in (group, None))
