"""What is remembered of each camera."""

import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from egzsl_daemon import limits
from egzsl_daemon.checkpoint.format import CameraState, ParkedState
from egzsl_daemon.messages.outputs import AnswerStatus
from egzsl_daemon.monitoring.status import CameraStatus
from egzsl_daemon.pipeline.debounce import SettledLabel
from egzsl_daemon.pipeline.pace import Pace
from egzsl_daemon.pipeline.vitals import Vitals

WHOLE = ""
"""Stands for the whole frame where a region's name would."""

RETIRED_AFTER_SECONDS = 7 * 86_400
NEWCOMERS_LISTED = 100
ESTABLISHED_FRAMES = 10
"""A name with fewer may be no camera at all, such as the id of a frame that was sent again."""


@dataclass(slots=True)
class Camera:
    name: str
    """Empty for frames that name no camera."""
    partition: int
    regular: bool = False
    """It has sent more than one frame."""
    answered_at: float = 0.0
    admitted_at: int = 0
    """The timestamp of its last frame that was not skipped."""
    frames: int = 0
    statuses: Counter[AnswerStatus] = field(default_factory=Counter)
    """Its frames, by the status that they got."""
    disagreements: int = 0
    refused: int = 0
    """Its frames that became dead letters."""
    refused_at: float | None = None
    refusal: str | None = None
    """Why the last of them did, or the fault that its sender has reported since."""
    silent: bool = False
    parked: list[ParkedState] = field(default_factory=list)
    """As of the last checkpoint."""
    pace: Pace = field(default_factory=Pace)
    vitals: Vitals = field(default_factory=Vitals)
    settled: defaultdict[str, SettledLabel] = field(
        default_factory=lambda: defaultdict(SettledLabel)
    )

    @property
    def heard_at(self) -> float:
        return max(self.answered_at, self.refused_at or 0.0)

    @property
    def established(self) -> bool:
        return self.pace.frames >= ESTABLISHED_FRAMES

    def status(self) -> CameraStatus:
        settled, vitals = self.settled.get(WHOLE), self.vitals
        return CameraStatus(
            name=self.name or None,
            partition=self.partition,
            label=settled.label if settled else None,
            last_frame_at=self.answered_at,
            frames=self.frames,
            unknown=self.statuses["unknown"],
            disagreements=self.disagreements,
            unchanged_seconds=max(0.0, vitals.sampled_at - vitals.changed_at),
            contrast=vitals.contrast,
            drift=vitals.drift,
            status="silent" if self.silent else settled.status if settled else None,
            background=self.statuses["background"],
            blank=self.statuses["blank"],
            refused=self.refused,
            refused_at=self.refused_at,
            refusal=self.refusal,
        )

    def state(self, final: bool) -> CameraState:
        """Settled labels are sure only in a `final` one."""
        views = self.settled.items()
        return CameraState(
            self.name,
            self.answered_at,
            self.vitals.changed_at,
            self.vitals.checksum,
            {region: (each.label, final and not each.in_doubt) for region, each in views},
            {region: each.status for region, each in views},
            self.silent,
            self.pace.frames,
            self.pace.gap,
            self.parked,
        )

    def restore(self, state: CameraState) -> None:
        self.answered_at, self.silent = state.answered_at, state.silent
        self.vitals.changed_at, self.vitals.checksum = state.changed_at, state.checksum
        self.pace.frames, self.pace.gap = state.frames, state.gap
        self.parked = state.parked
        for region, (label, sure) in state.settled.items():
            status = state.statuses.get(region) if label is None else "known"
            self.settled[region] = SettledLabel(label, not sure, status)


class Cameras:
    """It holds a limited number, and makes room by forgetting the one that is longest idle."""

    def __init__(self) -> None:
        self._all: dict[str, Camera] = {}
        # The same cameras, the longest idle first.
        self._established: OrderedDict[str, Camera] = OrderedDict()
        self._tentative: OrderedDict[str, Camera] = OrderedDict()
        # Keys are sometimes a frame's id, not a camera's name. Those never come back, so they
        # make room for others and are not remembered.
        self._seen_once: OrderedDict[str, Camera] = OrderedDict()
        self.changes = 0
        """Grows when a camera arrives, falls silent or comes back, which is worth a checkpoint."""
        self.evicted_at: float | None = None

    def regulars(self) -> list[Camera]:
        return list(self._all.values())

    def names(self, partitions: Container[int]) -> list[str]:
        """Of those that have sent something, the established first. Any thread may ask."""
        # A crowd of names seen once are frame ids, and each would become a new series.
        crowd = len(self._seen_once) > NEWCOMERS_LISTED
        cameras = self.regulars() + ([] if crowd else list(self._seen_once.values()))
        ours = (each for each in cameras if each.partition in partitions and each.heard_at)
        return [each.name for each in sorted(ours, key=lambda each: not each.established)]

    def status(self, name: str) -> CameraStatus | None:
        """A copy, so any thread may ask."""
        camera = self._all.get(name) or self._seen_once.get(name)
        return camera.status() if camera and camera.heard_at else None

    def get(self, name: str, partition: int) -> Camera:
        if name in self._established:
            camera = self._established[name]
            self._established.move_to_end(name)
        elif name in self._tentative:
            camera = self._tentative.pop(name)
            self._enlist(camera)
        elif name in self._seen_once:
            camera = self._seen_once.pop(name)
            if len(self._all) >= limits.CAMERAS:
                self._evict()
            self._enlist(camera)
            self.changes += 1
        else:
            if len(self._seen_once) >= limits.CAMERAS:
                self._seen_once.popitem(last=False)
            camera = self._seen_once[name] = Camera(name, partition)
        camera.partition = partition
        return camera

    def set_silent(self, camera: Camera, silent: bool) -> None:
        camera.silent = silent
        self.changes += 1

    def states(self, final: set[int]) -> defaultdict[int, list[CameraState]]:
        """By partition, `final` ones being given up. Retired cameras are forgotten here."""
        states, now = defaultdict(list), time.time()
        for camera in self.regulars():
            if 0 < camera.heard_at < now - RETIRED_AFTER_SECONDS:
                self._forget(camera.name)
                continue
            if camera.answered_at or not camera.refused_at:
                states[camera.partition].append(camera.state(camera.partition in final))
        return states

    def restore(self, partition: int, states: list[CameraState]) -> None:
        for state in sorted(states, key=lambda each: each.answered_at):
            camera = self._all.get(state.name)
            if camera is None and len(self._all) >= limits.CAMERAS:
                continue
            camera = camera or Camera(state.name, partition)
            if state.answered_at >= camera.answered_at:
                camera.partition = partition
                camera.restore(state)
            if not camera.regular:
                self._seen_once.pop(camera.name, None)
                self._enlist(camera)

    def _enlist(self, camera: Camera) -> None:
        camera.regular = True
        self._all[camera.name] = camera
        (self._established if camera.established else self._tentative)[camera.name] = camera

    def _evict(self) -> None:
        # Tentative names displace each other, but keep enough room to become established in.
        crowded = len(self._tentative) > limits.CAMERAS // 10
        self._forget(next(iter(self._tentative if crowded else self._established)))
        self.evicted_at = time.time()

    def _forget(self, name: str) -> None:
        for cameras in (self._all, self._established, self._tentative):
            cameras.pop(name, None)
