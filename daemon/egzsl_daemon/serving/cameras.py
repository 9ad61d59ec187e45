"""What is remembered of each camera."""

import time
import zlib
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from egzsl_daemon import limits
from egzsl_daemon.arrays import Floats, Pixels
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.pictures.decode import without_bars
from egzsl_daemon.pictures.scene import Scene
from egzsl_daemon.serving.settling import SettledLabel
from egzsl_daemon.state.checkpoint import CameraMemory

WHOLE = ""
"""Stands for the whole frame where a region's name would."""

RETIRED_AFTER_SECONDS = 7 * 86_400
RECENT_SAMPLES, USUAL_SAMPLES = 600, 86_400


@dataclass(slots=True)
class Reference:
    """The last picture of a view that went through the encoder."""

    scene: Scene
    timestamp: int
    embedding: Floats


@dataclass(slots=True)
class Vitals:
    """Signs of a frozen, covered or moved camera, from one frame a second at most."""

    sampled_at: float = 0.0
    changed_at: float = 0.0
    checksum: int = 0
    contrast: float | None = None
    _samples: int = 0
    _means: Floats | None = None

    def sample(self, embedding: Floats, pixels: Pixels | None, now: float) -> None:
        self.sampled_at = now
        # A live sensor never repeats a picture exactly, however still the scene.
        checksum = zlib.crc32((embedding if pixels is None else pixels).tobytes())
        if checksum != self.checksum:
            self.checksum, self.changed_at = checksum, now
        if pixels is not None:
            self.contrast = float(without_bars(pixels)[::4, ::4].mean(axis=2).std()) / 255
        self._samples += 1
        if self._means is None:
            self._means = np.stack([embedding, embedding])
        for mean, span in zip(self._means, (RECENT_SAMPLES, USUAL_SAMPLES), strict=True):
            mean += (embedding - mean) / min(self._samples, span)

    @property
    def drift(self) -> float:
        """The cosine distance between the recent look and the usual one."""
        if self._means is None:
            return 0.0
        recent, usual = self._means
        lengths = max(float(np.linalg.norm(recent) * np.linalg.norm(usual)), 1e-9)
        return min(1.0, max(0.0, 1 - float(recent @ usual) / lengths))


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
    unknown: int = 0
    disagreements: int = 0
    refused: int = 0
    """Its frames that became dead letters."""
    refused_at: float | None = None
    refusal: str | None = None
    """Why the last of them did."""
    silent: bool = False
    vitals: Vitals = field(default_factory=Vitals)
    references: dict[str, Reference] = field(default_factory=dict)
    settled: defaultdict[str, SettledLabel] = field(
        default_factory=lambda: defaultdict(SettledLabel)
    )


class Cameras:
    def __init__(self) -> None:
        self._all: dict[str, Camera] = {}
        # Keys are sometimes a frame's id, not a camera's name. Those never come back, so they
        # make room for others and are not remembered.
        self._seen_once: dict[str, Camera] = {}
        self.arrivals = 0

    def regulars(self) -> list[Camera]:
        """Safe to call from any thread."""
        return list(self._all.values())

    def newcomers(self) -> list[Camera]:
        """Safe to call from any thread."""
        return list(self._seen_once.values())

    def get(self, name: str, partition: int) -> Camera:
        if camera := self._all.get(name):
            camera.partition = partition
            return camera
        if len(self._all) >= limits.CAMERAS:
            raise BadInputError(f"there are {limits.CAMERAS:,} cameras, which is the limit")
        if camera := self._seen_once.pop(name, None):
            self._all[name], camera.regular = camera, True
            self.arrivals += 1
            return camera
        if len(self._seen_once) + len(self._all) >= limits.CAMERAS:
            del self._seen_once[next(iter(self._seen_once))]
        return self._seen_once.setdefault(name, Camera(name, partition))

    def memories(self, final: set[int]) -> defaultdict[int, list[CameraMemory]]:
        """By partition. Settled labels are sure only in `final` partitions."""
        memories = defaultdict(list)
        for camera in self.regulars():
            if 0 < camera.answered_at < time.time() - RETIRED_AFTER_SECONDS:
                del self._all[camera.name]
                continue
            sure = camera.partition in final
            settled = {
                region: (each.label, sure and not each.in_doubt)
                for region, each in camera.settled.items()
            }
            vitals = camera.vitals
            memories[camera.partition].append(
                CameraMemory(
                    camera.name, camera.answered_at, vitals.changed_at, vitals.checksum, settled
                )
            )
        return memories

    def remember(self, partition: int, memories: list[CameraMemory]) -> None:
        for memory in memories:
            camera = self._all.setdefault(memory.name, Camera(memory.name, partition, True))
            if memory.answered_at >= camera.answered_at:
                camera.partition, camera.answered_at = partition, memory.answered_at
                camera.vitals.changed_at, camera.vitals.checksum = (
                    memory.changed_at,
                    memory.checksum,
                )
                for region, (label, sure) in memory.settled.items():
                    camera.settled[region] = SettledLabel(label, in_doubt=not sure)
