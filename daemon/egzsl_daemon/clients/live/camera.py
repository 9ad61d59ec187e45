"""A thread that keeps one camera connected, whatever the camera does."""

import contextlib
import logging
import math
import queue
import time
from typing import NamedTuple

from egzsl_daemon.clients.live.connection import connect, packets, video_of
from egzsl_daemon.clients.live.faults import (
    CameraError,
    LoginError,
    RefusedError,
    TransportError,
    UnreachableError,
)
from egzsl_daemon.clients.live.sampler import Sampler
from egzsl_daemon.clients.live.source import LiveSource
from egzsl_daemon.clients.live.tls import Trust
from egzsl_daemon.errors import UserError
from egzsl_daemon.media.decode import shrink
from egzsl_daemon.worker import Worker

log = logging.getLogger(__name__)

RETRY_SECONDS = (0.5, 10.0)
LOGIN_RETRY_SECONDS = (15.0, 600.0)
"""The first wait, which doubles, and the longest."""
QUIET_SECONDS = 60.0
"""A camera that keeps coming and going is logged once in this time for each cause."""


class LiveFrame(NamedTuple):
    camera: str
    jpeg: bytes
    arrived: float
    """In seconds since 1970."""


class LiveCamera(Worker):
    def __init__(
        self,
        camera: str,
        source: LiveSource,
        frames: queue.Queue[LiveFrame],
        max_bytes: int,
        *,
        attended: bool = False,
    ) -> None:
        """An `attended` one fails if it is refused from the start, so that a person is told."""
        super().__init__("camera")
        self.fault: str | None = None
        """Why there are no frames now."""
        self._camera, self._source = camera, source
        self._frames, self._max_bytes = frames, max_bytes
        self._attended = attended
        self._trust = Trust(source)
        self._transport = ""
        self._frame_at = -math.inf
        self._waited: dict[tuple[float, float], float] = {}
        self._announce = True
        self._logged_at: dict[str, float] = {}

    def step(self) -> None:
        started, period = time.monotonic(), 1 / self._source.fps
        try:
            self._read_by_any_transport()
            resume_at = started + period  # a snapshot address, which has no fault to report
        except CameraError as error:
            resume_at = max(time.monotonic() + self._failed(error), self._frame_at + period)
        self.stopping.wait(min(resume_at - time.monotonic(), 86_400))

    def _read_by_any_transport(self) -> None:
        """TCP comes first each time, since over UDP a busy network smears the picture."""
        source, frame_at = self._source, self._frame_at
        try:
            self._read("udp" if source.transport == "udp" else "tcp")
        except CameraError as over_tcp:
            hopeless = isinstance(over_tcp, UnreachableError | LoginError)
            may_choose = source.scheme == "rtsp" and source.transport == "auto"
            if hopeless or not may_choose or self._frame_at != frame_at:
                raise
            try:
                self._read("udp")
            except CameraError as over_udp:
                if self._frame_at != frame_at or isinstance(over_udp, LoginError):
                    raise
                if over_udp.args == over_tcp.args or isinstance(over_udp, TransportError):
                    raise over_tcp from None
                raise CameraError(f"over TCP, {over_tcp}; over UDP, {over_udp}") from None

    def _read(self, transport: str) -> None:
        """Returns only when it is stopped, or has read a snapshot."""
        self._transport, frame_at = transport, self._frame_at
        try:
            with connect(self._source, self._trust, transport) as container:
                stream = video_of(container)
                sampler = Sampler(stream, self._source.fps, self._deliver)
                try:
                    for packet in packets(container, stream):
                        if self.stopping.is_set():
                            return
                        sampler.add(packet, time.monotonic())
                finally:
                    sampler.finish()  # before the stream that it reads is freed
        except CameraError:
            raise
        except UserError as error:
            raise CameraError(str(error)) from None
        except Exception as error:  # whose text may quote the address
            raise CameraError(f"reading it failed with {type(error).__name__}") from None
        if sampler.packets and self._frame_at == frame_at:
            raise CameraError("what it sent could not be decoded")
        if sampler.packets != 1 or not self._source.scheme.startswith("http"):
            raise CameraError("the stream ended")

    def _deliver(self, jpeg: bytes, arrived: float) -> None:
        if self._announce:
            over = " over UDP" if self._transport == "udp" else ""
            log.info("Connected to %s%s", self._camera, over)
        self.fault, self._waited, self._announce = None, {}, False
        self._frame_at = time.monotonic()
        with contextlib.suppress(queue.Full):  # Kafka is away, and a camera cannot be paused
            self._frames.put_nowait(LiveFrame(self._camera, shrink(jpeg, self._max_bytes), arrived))

    def _failed(self, error: CameraError) -> float:
        """Say so, and return how long to wait."""
        why, now = str(error), time.monotonic()
        # A camera that is off may come on. A wrong address or password stays wrong.
        lasting = isinstance(error, RefusedError) or not self._source.scheme
        if self._attended and lasting and self._frame_at == -math.inf:
            raise UserError(f"cannot open {self._camera}: {why}") from None
        recent = {k: at for k, at in self._logged_at.items() if now - at < QUIET_SECONDS}
        if why not in recent and (why != self.fault or not self._announce):
            log.warning("No frames from %s: %s; trying until it answers", self._camera, why)
            self._logged_at, self._announce = recent | {why: now}, True
        # Each kind is counted apart, since a camera that is starting may refuse a right login.
        waits = LOGIN_RETRY_SECONDS if isinstance(error, LoginError) else RETRY_SECONDS
        self.fault, (first, longest) = why, waits
        self._waited[waits] = min(2 * self._waited.get(waits, 0) or first, longest)
        return self._waited[waits]
