"""Frames from video files, network cameras and webcams, as JPEG files."""

import io
import logging
import math
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import av
from av.container import InputContainer

from egzsl_daemon.addresses import camera_name, escape_login
from egzsl_daemon.errors import UserError

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10.0
LONGEST_RETRY_SECONDS = 10.0
_REFUSALS = (av.HTTPClientError, av.ProtocolNotFoundError)  # RTSP's 4xx answers are HTTP's


class Still(NamedTuple):
    jpeg: bytes
    seconds: float
    """Since the video began."""


def is_live(source: str) -> bool:
    return "://" in source or source.isdecimal() or source.startswith("/dev/video")


def live_name(source: str) -> str:
    if "://" in source:
        return camera_name(escape_login(source))
    return f"webcam-{source.removeprefix('/dev/video')}"


class Recording:
    def __init__(self, path: str) -> None:
        self._path = path
        with self._open() as container:
            self.seconds = (container.duration or 0) / av.time_base
            self.rate = float(container.streams.video[0].average_rate or 0)

    def stills(self, fps: float | None) -> Iterator[Still]:
        with self._open() as container:
            try:
                yield from _stills(container, fps)
            except av.FFmpegError as error:
                raise UserError(f"{self._path} is damaged: {error.strerror}") from error

    def _open(self) -> InputContainer:
        try:
            container = av.open(f"file:{self._path}")
        except av.FFmpegError as error:
            why = error.strerror
            raise UserError(f"{self._path} is not a picture or a video: {why}") from error
        # FFmpeg would happily render a text file as terminal art.
        if not container.streams.video or container.format.name == "tty":
            raise UserError(f"{self._path} holds no video")
        return container


def live_stills(source: str, fps: float) -> Iterator[Still]:
    """For ever: a camera that is lost is tried again until it returns."""
    name, delay, worked = live_name(source), 0.0, False
    while True:
        try:
            with _open_live(source) as container:
                for still in _stills(container, fps):
                    if delay:
                        log.info("Connected to %s", name)
                    delay, worked = 0.0, True
                    yield still
            why = "the stream ended"
        except av.FFmpegError as error:
            why = error.strerror or "unknown error"  # the error itself would quote the password
            # A camera that is off may come on. A wrong address or password stays wrong.
            if not worked and (isinstance(error, _REFUSALS) or "://" not in source):
                raise UserError(f"cannot open {name}: {why}") from None
        if not delay:
            log.warning("No frames from %s (%s); trying until it answers", name, why)
        delay = min(2 * delay or 0.5, LONGEST_RETRY_SECONDS)
        time.sleep(delay)


def _open_live(source: str) -> InputContainer:
    if "://" in source:
        # Over UDP a busy network smears the picture instead of delaying it.
        options = {"rtsp_transport": "tcp"}
        return av.open(escape_login(source), options=options, timeout=TIMEOUT_SECONDS)
    if sys.platform == "darwin":
        return av.open(source, format="avfoundation", options={"framerate": "30"})
    return av.open(f"/dev/video{source}" if source.isdecimal() else source, format="v4l2")


def _stills(container: InputContainer, fps: float | None) -> Iterator[Still]:
    if not container.streams.video:
        raise UserError("the source has no video")
    stream = container.streams.video[0]
    start, last_slot = None, None
    for index, frame in enumerate(container.decode(stream)):
        seconds = index / float(stream.average_rate or 25) if frame.time is None else frame.time
        start = seconds if start is None else start
        slot = index if fps is None else math.floor((seconds - start) * fps + 1e-6)
        if slot != last_slot:
            last_slot, file = slot, io.BytesIO()
            picture = frame.to_image()
            if frame.rotation:  # phones record sideways, and say so
                picture = picture.rotate(frame.rotation, expand=True)
            picture.save(file, "JPEG", quality=90)
            yield Still(file.getvalue(), seconds - start)
