"""Frames on their way to the encoder: parsed at once, and decoded in the background."""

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
from egzsl_daemon.messages.frames import BadFrameError, Frame, parse_frame
from egzsl_daemon.messages.payload import Space
from egzsl_daemon.pictures.decode import padded, read_views
from egzsl_daemon.pictures.scene import Scene, shows_nothing
from egzsl_daemon.serving.backlog import Backlog, must_skip
from egzsl_daemon.serving.cameras import WHOLE, Camera, Cameras

MOST_FRAMES = 500
MOST_BYTES = 128 * 2**20


class View(NamedTuple):
    """One thing to classify: a whole frame or one of its regions."""

    region: str
    pixels: Pixels
    scene: Scene


class Decoded(NamedTuple):
    views: list[View]
    featureless: set[str]
    """The views that show nothing."""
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
    timestamp: int
    camera: Camera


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
        self.backlog = Backlog()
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
            except BadFrameError as error:
                camera = self._cameras.get(error.camera or "", partition)
                self._queue.append(
                    Reject(
                        partition, offset, str(error), message.value(), timestamp(message), camera
                    )
                )
                continue
            camera = self._cameras.get(frame.camera or "", partition)
            job = Job(partition, offset, timestamp(message), frame, camera, setups.get(camera.name))
            # A lone frame holds no one up.
            if self._max_lag and (self._queue or len(messages) > 1):
                job.skipped = self._must_skip(job, self._max_lag)
            if not job.skipped:
                camera.admitted_at = job.timestamp
                if isinstance(frame.content, bytes):
                    job.decoding = self._decoders.submit(self._decode, frame.content, job.setup)
            self._queue.append(job)
        if messages:
            # Embeddings are cheap and come by the hundred. Pictures would pile up.
            sizes = [
                len(job.frame.content)
                for job in self._queue
                if type(job) is Job and type(job.frame.content) is bytes
            ]
            fitting = MOST_BYTES * len(sizes) // max(1, sum(sizes))
            self._depth = min(self._picture_depth, fitting) if sizes else MOST_FRAMES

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
        self.backlog.answered += len(jobs) + len(rejects)
        return jobs, rejects

    def abandon(self, partitions: set[int]) -> None:
        """Their offsets were never committed, so the next owner reads them again."""
        self._queue = deque(job for job in self._queue if job.partition not in partitions)
        for partition in partitions:
            self.backlog.found.pop(partition, None)

    def close(self) -> None:
        self._decoders.shutdown(wait=False, cancel_futures=True)

    def _must_skip(self, job: Job, max_lag: float) -> bool:
        waited = self.backlog.waited(len(self._queue))
        if job.offset < self.backlog.found.get(job.partition, 0):
            waited = max(waited, time.time() - job.timestamp / 1000)
        return must_skip(waited, abs(job.timestamp - job.camera.admitted_at) / 1000, max_lag)

    def _decode(self, data: bytes, setup: CameraSetup | None) -> Decoded:
        started, size = time.thread_time(), self._image_size
        regions = setup.regions if setup else {}
        pictures = read_views(data, size, [region.box for region in regions.values()])
        views, featureless = [], set()
        for region, picture in zip([WHOLE, *regions], pictures, strict=True):
            pixels = padded(picture, size)
            views.append(View(region, pixels, Scene.of(pixels)))
            if shows_nothing(picture):
                featureless.add(region)
        return Decoded(views, featureless, time.thread_time() - started)


def _reject(job: Job, error: BaseException) -> Reject:
    # Whatever a decoder raises, this frame would raise it again after a restart, for ever.
    reason = str(error) if isinstance(error, BadInputError) else f"cannot decode it: {error!r}"
    content = job.frame.content
    value = content if isinstance(content, bytes) else None
    return Reject(job.partition, job.offset, reason, value, job.timestamp, job.camera)
