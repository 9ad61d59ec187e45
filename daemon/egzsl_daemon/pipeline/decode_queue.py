"""Frames on their way to the encoder: parsed at once, and decoded in the background."""

import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Self

from confluent_kafka import Message

from egzsl_daemon.encoder.cores import usable_cores
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.kafka.reader import position, timestamp
from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.messages.frames import BadFrameError, parse_frame
from egzsl_daemon.messages.payload import Space
from egzsl_daemon.pipeline.backlog import Backlog, must_skip
from egzsl_daemon.pipeline.cameras import Camera, Cameras
from egzsl_daemon.pipeline.view_cache import ViewCache
from egzsl_daemon.pipeline.views import Job, View, decode_views

MOST_FRAMES = 500
MOST_BYTES = 128 * 2**20


class Reject(NamedTuple):
    partition: int
    offset: int
    error: str
    value: bytes | None
    timestamp: int
    camera: Camera
    reported: bool = False
    """It is no frame, but a sender's report of why its camera gives none."""


class Decoded(NamedTuple):
    jobs: list[Job]
    views: list[View]
    """Of the jobs that were not skipped, in their order."""
    rejects: list[Reject]
    seconds: float

    def next_offsets(self) -> dict[int, int]:
        offsets = {job.partition: job.offset + 1 for job in self.jobs}
        for partition, offset, *_ in self.rejects:
            offsets[partition] = max(offset + 1, offsets.get(partition, 0))
        return offsets


Decoding = Future[tuple[list[View], float]]


class DecodeQueue:
    """A queue that keeps the order of arrival."""

    def __init__(
        self,
        space: Space,
        image_size: int,
        batch_size: int,
        workers: int,
        cameras: Cameras,
        max_lag: float | None,
        reuse: bool = True,
    ) -> None:
        self.backlog = Backlog()
        self.cache = ViewCache()
        self._reuse = reuse
        self._space = space
        self._image_size = image_size
        self._batch_size = batch_size
        self._cameras = cameras
        self._max_lag = max_lag
        self._decoders = ThreadPoolExecutor(workers, "decode")
        self._picture_depth = 2 * batch_size + workers  # the next batch is ready when this one ends
        self._depth = self._picture_depth
        self._queue: deque[tuple[Job | Reject, Decoding | None]] = deque()

    @classmethod
    def for_encoder(
        cls, encoder: ImageEncoder, cameras: Cameras, max_lag: float | None, reuse: bool
    ) -> Self:
        manifest = encoder.folder.manifest
        space = Space(manifest.name, manifest.dimension)
        sizes = manifest.image_size, encoder.batch_size, usable_cores()
        return cls(space, *sizes, cameras, max_lag, reuse)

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
                facts = str(error), message.value(), timestamp(message), camera, error.reported
                self._queue.append((Reject(partition, offset, *facts), None))
                continue
            camera = self._cameras.get(frame.camera or "", partition)
            job = Job(partition, offset, timestamp(message), frame, camera, setups.get(camera.name))
            # A lone frame holds no one up.
            if self._max_lag and (self._queue or len(messages) > 1):
                job.skipped = self._must_skip(job, self._max_lag)
            decoding = None
            if not job.skipped:
                camera.admitted_at = job.timestamp
                if isinstance(frame.content, bytes):
                    job.may_reuse = self._reuse and _may_reuse(job)
                    decoding = self._decoders.submit(self._decode, job, frame.content)
            self._queue.append((job, decoding))
        if messages:
            # Embeddings are cheap and come by the hundred. Pictures would pile up.
            sizes = [
                len(job.frame.content)
                for job, _ in self._queue
                if type(job) is Job and type(job.frame.content) is bytes
            ]
            fitting = MOST_BYTES * len(sizes) // max(1, sum(sizes))
            self._depth = min(self._picture_depth, fitting) if sizes else MOST_FRAMES

    def take(self) -> Decoded:
        """The frames that are ready. It waits for the first, and never for one to arrive.

        Behind a backlog it waits for a whole batch, since many small ones would slow the decoders.
        """
        backlog = len(self._queue) > self._batch_size
        jobs: list[Job] = []
        views: list[View] = []
        rejects: list[Reject] = []
        pictures, seconds = 0, 0.0
        while self._queue and pictures < self._batch_size:
            job, decoding = self._queue[0]
            if decoding and jobs and not backlog and not decoding.done():
                break
            self._queue.popleft()
            pictures += decoding is not None
            if isinstance(job, Reject):
                rejects.append(job)
            elif decoding is None:
                jobs.append(job)
                views += [] if job.skipped else [View(job)]
            elif error := decoding.exception():
                rejects.append(_reject(job, error))
            else:
                jobs.append(job)
                own, spent = decoding.result()
                views, seconds = views + own, seconds + spent
                # Each changed region is a picture too, so that a batch stays short.
                pictures += sum(view.matched is None for view in own[1:])
        self.backlog.answered += len(jobs) + len(rejects)
        return Decoded(jobs, views, rejects, seconds)

    def abandon(self, partitions: set[int]) -> None:
        """Their offsets were never committed, so the next owner reads them again."""
        self._queue = deque(each for each in self._queue if each[0].partition not in partitions)
        for partition in partitions:
            self.backlog.found.pop(partition, None)

    def close(self) -> None:
        self._decoders.shutdown(wait=False, cancel_futures=True)

    def _must_skip(self, job: Job, max_lag: float) -> bool:
        waited = self.backlog.waited(len(self._queue))
        if job.offset < self.backlog.found.get(job.partition, 0):
            waited = max(waited, time.time() - job.timestamp / 1000)
        return must_skip(waited, abs(job.timestamp - job.camera.admitted_at) / 1000, max_lag)

    def _decode(self, job: Job, picture: bytes) -> tuple[list[View], float]:
        started = time.thread_time()
        views = decode_views(job, picture, self._image_size, self.cache)
        return views, time.thread_time() - started


def _may_reuse(job: Job) -> bool:
    """Frames that name no camera may come from many."""
    return job.setup.reuse if job.setup else job.camera.name != ""


def _reject(job: Job, error: BaseException) -> Reject:
    # Whatever a decoder raises, this frame would raise it again after a restart, for ever.
    reason = str(error) if isinstance(error, BadInputError) else f"cannot decode it: {error!r}"
    content = job.frame.content
    value = content if isinstance(content, bytes) else None
    return Reject(job.partition, job.offset, reason, value, job.timestamp, job.camera)
