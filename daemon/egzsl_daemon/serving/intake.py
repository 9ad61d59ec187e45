"""Frames on their way to the encoder: parsed at once, and decoded in the background."""

import math
import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from confluent_kafka import Message

from egzsl_daemon.arrays import Pixels
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.kafka.reader import position, timestamp
from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.messages.frames import Frame, parse_frame
from egzsl_daemon.messages.payload import Space
from egzsl_daemon.pictures.decode import OVERSAMPLING, open_picture, read_pixels, to_pixels
from egzsl_daemon.pictures.scene import Scene
from egzsl_daemon.serving.cameras import WHOLE, Camera, Cameras

MOST_FRAMES = 500


class View(NamedTuple):
    """One thing to classify: a whole frame or one of its regions."""

    region: str
    pixels: Pixels
    scene: Scene


class Decoded(NamedTuple):
    views: list[View]
    seconds: float


@dataclass(slots=True)
class Job:
    partition: int
    offset: int
    timestamp: int
    frame: Frame
    camera: Camera
    setup: CameraSetup | None
    skipped: bool = False
    decoding: Future[Decoded] | None = None


class Reject(NamedTuple):
    partition: int
    offset: int
    error: str
    value: bytes | None


class Intake:
    """A queue that keeps the order of arrival."""

    def __init__(
        self,
        space: Space,
        image_size: int,
        batch_size: int,
        workers: int,
        cameras: Cameras,
        max_lag: float | None,
    ) -> None:
        self._space = space
        self._image_size = image_size
        self._batch_size = batch_size
        self._cameras = cameras
        self._max_lag = max_lag
        self._decoders = ThreadPoolExecutor(workers, "decode")
        self._picture_depth = 2 * batch_size + workers  # the next batch is ready when this one ends
        self._depth = self._picture_depth
        self._queue: deque[Job | Reject] = deque()

    def __len__(self) -> int:
        return len(self._queue)

    @property
    def room(self) -> int:
        """At least 1, since polling is what keeps a consumer in its group."""
        return max(1, self._depth - len(self._queue))

    def add(self, messages: list[Message], setups: Mapping[str, CameraSetup]) -> None:
        for message in messages:
            partition, offset = position(message)
            try:
                frame = parse_frame(message, self._space)
                camera = self._cameras.get(frame.camera or "", partition)
            except BadInputError as error:
                self._queue.append(Reject(partition, offset, str(error), message.value()))
                continue
            job = Job(partition, offset, timestamp(message), frame, camera, setups.get(camera.name))
            # A lone frame holds no one up, whatever its camera's clock says.
            if self._max_lag and (self._queue or len(messages) > 1):
                job.skipped = _must_skip(job, self._max_lag)
            if not job.skipped:
                camera.admitted_at = job.timestamp
                if isinstance(frame.content, bytes):
                    job.decoding = self._decoders.submit(self._decode, frame.content, job.setup)
            self._queue.append(job)
        if messages:
            # Embeddings are cheap and come by the hundred. Pictures would pile up.
            pictures = any(
                type(job) is Job and type(job.frame.content) is bytes for job in self._queue
            )
            self._depth = self._picture_depth if pictures else MOST_FRAMES

    def take(self) -> tuple[list[Job], list[Reject]]:
        """The frames that are ready. It waits for the first, and never for one to arrive.

        Behind a backlog it waits for a whole batch, since many small ones would slow the decoders.
        """
        backlog = len(self._queue) > self._batch_size
        jobs: list[Job] = []
        rejects: list[Reject] = []
        pictures = 0
        while self._queue and pictures < self._batch_size:
            job = self._queue[0]
            if isinstance(job, Job) and job.decoding is not None:
                if jobs and not backlog and not job.decoding.done():
                    break
                pictures += 1
                if error := job.decoding.exception():
                    job = _reject(job, error)
            self._queue.popleft()
            if isinstance(job, Job):
                jobs.append(job)
            else:
                rejects.append(job)
        return jobs, rejects

    def abandon(self, partitions: set[int]) -> None:
        """Their offsets were never committed, so the next owner reads them again."""
        self._queue = deque(job for job in self._queue if job.partition not in partitions)

    def close(self) -> None:
        self._decoders.shutdown(wait=False, cancel_futures=True)

    def _decode(self, data: bytes, setup: CameraSetup | None) -> Decoded:
        started, size = time.thread_time(), self._image_size
        if setup is None or not setup.regions:
            crops = {WHOLE: read_pixels(data, size)}
        else:
            smallest = min(region.shortest_side for region in setup.regions.values())
            picture = open_picture(data, math.ceil(OVERSAMPLING * size / smallest))
            crops = {WHOLE: to_pixels(picture, size)} | {
                name: to_pixels(picture, size, region.box) for name, region in setup.regions.items()
            }
        views = [View(region, pixels, Scene.of(pixels)) for region, pixels in crops.items()]
        return Decoded(views, time.thread_time() - started)


def _must_skip(job: Job, max_lag: float) -> bool:
    """Thin out the frames from half of `max_lag` on, and skip them all past it.

    Every camera must leave the same gap between its frames, and the gap widens as the lag grows.
    So a busy camera loses frames first, and cannot crowd out a slow one.
    """
    pressure = 2 * (time.time() - job.timestamp / 1000) / max_lag - 1
    if pressure <= 0 or pressure >= 1:
        return pressure >= 1
    gap = max_lag * pressure / (1 - pressure)
    return abs(job.timestamp - job.camera.admitted_at) / 1000 < gap


def _reject(job: Job, error: BaseException) -> Reject:
    # Whatever a decoder raises, this frame would raise it again after a restart, for ever.
    reason = str(error) if isinstance(error, BadInputError) else f"cannot decode it: {error!r}"
    content = job.frame.content
    return Reject(
        job.partition, job.offset, reason, content if isinstance(content, bytes) else None
    )
