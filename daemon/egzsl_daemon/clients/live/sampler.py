"""Turns one connection's packets into pictures at the wanted rate."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from av.video.stream import VideoStream
from cachetools import TTLCache, cached

from egzsl_daemon.clients.live.decoder import MOST_PACKETS, LazyDecoder, Packets, VideoPacket
from egzsl_daemon.clients.live.faults import CameraError
from egzsl_daemon.clients.live.schedule import Schedule
from egzsl_daemon.encoder.cores import usable_cores

log = logging.getLogger(__name__)

SPARSE_FPS = 2
"""Above this, to decode every frame costs less than to start again from the key frames."""
UNDECODABLE_SECONDS = 30.0
LATE_SECONDS = 1.0

# All cameras share them, so memory grows with these threads and not with the cameras.
_decoders = ThreadPoolExecutor(min(usable_cores(), 8), "video")


@cached(TTLCache(1, ttl=3600), lock=threading.Lock())
def _warn_of_overload() -> None:
    log.warning(
        "This host decodes video too slowly, so frames are left out. In the cameras' own settings, "
        "make key frames as frequent as fps, or choose a smaller stream"
    )


class Sampler:
    """The camera's thread never waits for decoding, so on a busy host frames are fewer, not old."""

    def __init__(
        self, stream: VideoStream, fps: float, deliver: Callable[[bytes, float], None]
    ) -> None:
        """`deliver` is given a JPEG and the time of its arrival, on a decoding thread."""
        self.packets = 0
        self._schedule = Schedule(fps)
        self._decoder = LazyDecoder(stream, sparse=fps <= SPARSE_FPS)
        self._deliver = deliver
        self._waiting: list[VideoPacket] = []
        self._began = False
        self._job: Future[None] | None = None
        self._job_at = 0.0
        self._behind = False
        self._failing_since: float | None = None

    def add(self, packet: VideoPacket, now: float) -> None:
        self.packets += 1
        waiting, key_frame = self._waiting, packet.is_keyframe
        if key_frame:
            self._schedule.note_key_frame(now)
            needless = self._decoder.restarts or not self._began or len(waiting) > MOST_PACKETS
            if needless or (waiting and waiting[-1].is_keyframe):
                waiting.clear()
        del waiting[: -2 * MOST_PACKETS]
        waiting.append(packet)
        self._began |= key_frame or len(waiting) > MOST_PACKETS
        if self._job and not self._job.done():
            if now - self._job_at > max(self._schedule.period, LATE_SECONDS):
                self._behind = True
                _warn_of_overload()
            return
        if not self._began:
            return
        self.finish()
        if self._failing_since is not None and now - self._failing_since > UNDECODABLE_SECONDS:
            raise CameraError("its video cannot be decoded")
        # Short of CPU, the most frames are had from key frames alone.
        saving = self._behind and self._decoder.restarts and len(waiting) <= MOST_PACKETS
        due = self._schedule.is_due(now, key_frame) and (key_frame or not saving)
        if due:
            self._schedule.note_taken(now)
            self._behind = False
        if due or len(waiting) > MOST_PACKETS:
            more_to_come = not (due and self._schedule.awaits_key_frame(now))
            self._waiting, arrived = [], time.time() if due else None
            self._job_at = now
            self._job = _decoders.submit(self._decode, waiting, more_to_come, now, arrived)

    def finish(self) -> None:
        """Wait for the picture that is being decoded."""
        if job := self._job:
            self._job = None
            job.result()

    def _decode(
        self, packets: Packets, more_to_come: bool, now: float, arrived: float | None
    ) -> None:
        jpeg = self._decoder.newest(packets, more_to_come)
        if jpeg is not None:
            self._failing_since = None
        elif self._failing_since is None:
            self._failing_since = now
        if jpeg is not None and arrived is not None:
            self._deliver(jpeg, arrived)
