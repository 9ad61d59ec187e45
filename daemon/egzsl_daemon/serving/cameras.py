"""What is remembered of each camera."""

import time
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass, field

from egzsl_daemon import limits
from egzsl_daemon.arrays import Floats
from egzsl_daemon.messages.outputs import AnswerStatus
from egzsl_daemon.pictures.scene import Scene
from egzsl_daemon.serving.pace import Pace
from egzsl_daemon.serving.settling import SettledLabel
from egzsl_daemon.serving.vitals import Vitals
from egzsl_daemon.state.checkpoint import CameraMemory

WHOLE = ""
"""Stands for the whole frame where a region's name would."""

RETIRED_AFTER_SECONDS = 7 * 86_400
IDLE_SECONDS = 120
ESTABLISHED_FRAMES = 10
"""A name with fewer may be no camera at all, such as the id of a frame that was sent again."""


@dataclass(slots=True)
class Reference:
    """The last picture of a view that went through the encoder."""

    scene: Scene
    timestamp: int
    embedding: Floats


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
    """Why the last of them did."""
    silent: bool = False
    pace: Pace = field(default_factory=Pace)
    vitals: Vitals = field(default_factory=Vitals)
    references: dict[str, Reference] = field(default_factory=dict)
    settled: defaultdict[str, SettledLabel] = field(
        default_factory=lambda: defaultdict(SettledLabel)
    )

    @property
    def heard_at(self) -> float:
        return max(self.answered_at, self.refused_at or 0.0)

    @property
    def established(self) -> bool:
        return self.pace.frames >= ESTABLISHED_FRAMES

    def memory(self, final: bool) -> CameraMemory:
        """Settled labels are sure only in a `final` one."""
        views = self.settled.items()
        return CameraMemory(
            self.name,
            self.answered_at,
            self.vitals.changed_at,
            self.vitals.checksum,
            {region: (each.label, final and not each.in_doubt) for region, each in views},
            {region: each.status for region, each in views},
            self.silent,
            self.pace.frames,
            self.pace.gap,
        )

    def restore(self, memory: CameraMemory) -> None:
        self.answered_at, self.silent = memory.answered_at, memory.silent
        self.vitals.changed_at, self.vitals.checksum = memory.changed_at, memory.checksum
        self.pace.frames, self.pace.gap = memory.frames, memory.gap
        for region, (label, sure) in memory.settled.items():
            status = memory.statuses.get(region) if label is None else "known"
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
        self.arrivals = 0
        """Grows when a camera arrives, falls silent or comes back, which is worth a checkpoint."""
        self.evicted_at: float | None = None

    def regulars(self) -> list[Camera]:
        """Safe to call from any thread."""
        return list(self._all.values())

    def newcomers(self) -> list[Camera]:
        """Safe to call from any thread."""
        return list(self._seen_once.values())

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
            self.arrivals += 1
        else:
            if len(self._seen_once) >= limits.CAMERAS:
                self._seen_once.popitem(last=False)
            camera = self._seen_once[name] = Camera(name, partition)
        camera.partition = partition
        return camera

    def set_silent(self, camera: Camera, silent: bool) -> None:
        camera.silent = silent
        self.arrivals += 1

    def memories(self, final: set[int]) -> defaultdict[int, list[CameraMemory]]:
        """By partition, `final` ones being given up. What idle cameras hold is let go here."""
        memories, now = defaultdict(list), time.time()
        for camera in self.regulars():
            if 0 < camera.heard_at < now - RETIRED_AFTER_SECONDS:
                self._forget(camera.name)
                continue
            if 0 < camera.heard_at < now - IDLE_SECONDS:
                camera.references.clear()
            if camera.answered_at or not camera.refused:
                memories[camera.partition].append(camera.memory(camera.partition in final))
        return memories

    def remember(self, partition: int, memories: list[CameraMemory]) -> None:
        for memory in sorted(memories, key=lambda each: each.answered_at):
            camera = self._all.get(memory.name)
            if camera is None and len(self._all) >= limits.CAMERAS:
                continue
            camera = camera or Camera(memory.name, partition)
            if memory.answered_at >= camera.answered_at:
                camera.partition = partition
                camera.restore(memory)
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
