"""A track as its listeners know it: the crops that name it, and what they have been told."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from egzsl_daemon.arrays import Floats
from egzsl_daemon.messages.commands import Region
from egzsl_daemon.messages.outputs import Box, ObjectAnswer, ObjectEvent, Phase
from egzsl_daemon.model.answers import Answers
from egzsl_daemon.model.linear import unit
from egzsl_daemon.objects.finder import Sighting
from egzsl_daemon.pipeline.debounce import JITTER_SECONDS, SURE
from egzsl_daemon.pipeline.predictions import Origin
from egzsl_daemon.pipeline.views import Job

POOLED = 5
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 1.0, 600.0
"""Between crops. Each wait is twice the last, or five times for a track whose label is sure."""
LINGER_SECONDS = 2.0
"""Events keep a track in a zone for this long, so that one on the line wakes no one."""
LARGE = 0.01
"""A thing that fills this share of the picture, and has a label, is believed at first sight."""
_EDGE = 0.005


class FrameId(NamedTuple):
    id: str | int
    partition: int
    offset: int
    timestamp: int


class Visit:
    def __init__(self, number: int, camera: str, began: int, origin: Origin) -> None:
        self.answer = ObjectAnswer(number, (0, 0, 1, 1), None, "unknown", 0.0)
        self.answers: Answers | None = None
        """For `x`. None while that is out of date."""
        self.told: ObjectEvent | None = None
        """The last event, from its beginning until its end."""
        self._camera, self._began, self._origin = camera, began, origin
        self._frame = FrameId("", 0, 0, 0)
        self._solid = False
        self._crops: deque[Floats] = deque(maxlen=POOLED)
        self._clock = self._cropped_at = self._largest = 0.0
        self._count = 0
        self._zones: dict[str, float] = {}
        self._first_cropped_at, self._seen_whole = math.inf, False

    @classmethod
    def resumed(cls, told: ObjectEvent, origin: Origin) -> Self:
        visit = cls(told.track, told.camera, told.began, origin)
        visit.told, visit.answer = told, replace(visit.answer, box=told.box)
        visit._frame = FrameId(told.id, told.partition, told.offset, told.timestamp)
        return visit

    @property
    def latest(self) -> ObjectEvent | None:
        """`told`, with the box and the frame that it was last seen in."""
        return self.told and replace(self.told, box=self.answer.box, **self._frame._asdict())

    @property
    def encoded(self) -> bool:
        return bool(self._crops)

    @property
    def area(self) -> float:
        return _area(self.answer.box)

    @property
    def x(self) -> Floats:
        return unit(np.sum(self._crops, axis=0))

    @property
    def due(self) -> bool:
        """For another crop. One that has come into fuller view need not wait."""
        wait = FIRST_WAIT_SECONDS * (5**self._count if self._sure else 2 ** (self._count - 1))
        if self._sure and self.area < self._largest / 2:  # It would add little.
            wait = LONGEST_WAIT_SECONDS
        return (
            self._has_passed(min(wait, LONGEST_WAIT_SECONDS), self._cropped_at)
            or self.area > 3 * self._largest
            or (self._whole and not self._seen_whole)
        )

    @property
    def believed(self) -> bool:
        """It is more than a flicker, and of no background class."""
        named = self.answer.label is not None and self._largest >= LARGE
        return self.encoded and (self._solid or named) and self.answer.status != "background"

    def seen(self, job: Job, sighting: Sighting, clock: float) -> None:
        box = sighting.box
        zones = zones_of(box, job.setup.regions if job.setup else {})
        self.answer = replace(self.answer, box=box, zones=zones)
        self._frame = FrameId(self._origin.id_of(job), job.partition, job.offset, job.timestamp)
        self._solid, self._clock = sighting.solid, clock
        recent = {name: at for name, at in self._zones.items() if clock - at < LINGER_SECONDS}
        self._zones = recent | dict.fromkeys(zones, clock)

    def add_crop(self, embedding: Floats) -> None:
        """A larger view counts for more, and so does one that the picture's edge does not cut."""
        self._crops.append(embedding * math.sqrt(self.area) * (1 if self._whole else 0.5))
        self._count = min(self._count + 1, 16)
        self._cropped_at, self._largest = self._clock, max(self._largest, self.area)
        self._first_cropped_at = min(self._first_cropped_at, self._clock)
        self._seen_whole |= self._whole
        self.answers = None

    def events(self) -> Iterator[ObjectEvent]:
        """What has changed with the frame that it was last seen in."""
        told, answer = self.told, self.answer
        if told is None:
            looked_again = self._has_passed(FIRST_WAIT_SECONDS, self._first_cropped_at)
            if self.believed and (self._sure or looked_again):
                yield self._event("began")
        elif answer.status == "background":
            yield from self.last_events()
        elif (told.label, told.zones) != (answer.label, tuple(sorted(self._zones))):
            yield self._event("changed")

    def last_events(self) -> Iterator[ObjectEvent]:
        if self.told is None and self.believed:
            yield self._event("began")
        if latest := self.latest:
            self.told = None
            yield replace(latest, phase="ended", previous=latest.label)

    @property
    def _whole(self) -> bool:
        return min(self.answer.box) > _EDGE and max(self.answer.box) < 1 - _EDGE

    @property
    def _sure(self) -> bool:
        """A bonnet at the picture's edge may be named anything, and with confidence."""
        return self._seen_whole and self.answer.label is not None and self.answer.score >= SURE

    def _has_passed(self, seconds: float, since: float) -> bool:
        return self._clock - since >= seconds - JITTER_SECONDS

    def _event(self, phase: Phase) -> ObjectEvent:
        answer = self.answer
        self.told = ObjectEvent(
            camera=self._camera,
            track=answer.track,
            phase=phase,
            label=answer.label,
            previous=self.told.label if self.told else None,
            status=answer.status,
            score=answer.score,
            box=answer.box,
            zones=tuple(sorted(self._zones)),
            began=self._began,
            model=self._origin.model,
            group=self._origin.group,
            **self._frame._asdict(),
        )
        return self.told


def zones_of(box: Box, regions: Mapping[str, Region]) -> tuple[str, ...]:
    """The regions that hold the middle of its lower edge, where it stands, or most of its box."""
    left, top, right, bottom = box

    def holds(x1: float, y1: float, x2: float, y2: float) -> bool:
        common = max(left, x1), max(top, y1), min(right, x2), min(bottom, y2)
        stands = x1 <= (left + right) / 2 <= x2 and y1 < bottom <= y2
        return stands or _area(common) > _area(box) / 2

    return tuple(name for name, region in regions.items() if holds(*region.box))


def _area(box: Box) -> float:
    left, top, right, bottom = box
    return max(0, right - left) * max(0, bottom - top)
