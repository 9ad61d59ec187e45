"""Frames of video, as JPEG files."""

import io
import logging
import math
from collections.abc import Iterator
from typing import NamedTuple

import av
from av.container import InputContainer
from av.video.stream import VideoStream
from PIL import Image

from egzsl_daemon.errors import UserError

log = logging.getLogger(__name__)

_WIDEST_PIXEL = 4
"""No standard goes past this ratio, either way. What does is a damaged header."""


class Still(NamedTuple):
    jpeg: bytes
    seconds: float
    """Since the video began."""


def to_jpeg(frame: av.VideoFrame, pixel_aspect: float) -> bytes:
    """As a player shows it. `pixel_aspect` is a pixel's width over its height, or 0 if unknown."""
    stated = 1 / _WIDEST_PIXEL <= pixel_aspect <= _WIDEST_PIXEL
    size = max(1, round(frame.width * pixel_aspect)) if stated else frame.width, frame.height
    # Pillow takes four bytes a pixel without a copy, which halves the cost of `to_image`.
    (plane,) = frame.reformat(*size, "rgba", threads=1).planes
    pixels = memoryview(plane)
    picture = Image.frombuffer("RGBX", size, pixels, "raw", "RGBX", plane.line_size, 1)  # type: ignore[arg-type]
    if frame.rotation:  # phones record sideways, and say so
        picture = picture.rotate(frame.rotation, expand=True)
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90)
    return file.getvalue()


class Recording:
    def __init__(self, path: str) -> None:
        self._path = path
        self._warned = False
        with self._open() as container:
            self.seconds = (container.duration or 0) / av.time_base
            self.rate = float(container.streams.video[0].average_rate or 0)

    def stills(self, fps: float | None) -> Iterator[Still]:
        with self._open() as container:
            stream = container.streams.video[0]
            start, last_slot = None, None
            for index, frame in enumerate(self._frames(container, stream)):
                seconds = index / (self.rate or 25) if frame.time is None else frame.time
                start = seconds if start is None else start
                slot = index if fps is None else math.floor((seconds - start) * fps + 1e-6)
                if slot != last_slot:
                    last_slot = slot
                    aspect = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio
                    yield Still(to_jpeg(frame, float(aspect or 0)), seconds - start)

    def _frames(self, container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
        """A damaged packet costs only itself."""
        decoded, damaged = 0, []
        try:
            for packet in container.demux(stream):
                try:
                    frames = packet.decode()
                except av.FFmpegError as error:
                    damaged.append(error.strerror)
                    continue
                decoded += len(frames)
                yield from frames
        except av.FFmpegError as error:
            raise UserError(f"{self._path} is damaged: {error.strerror}") from error
        if damaged and not decoded:
            raise UserError(f"{self._path} is damaged: {damaged[0]}")
        if damaged and not self._warned:
            self._warned = True
            log.warning("%s is damaged; left out %d of its frames", self._path, len(damaged))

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
