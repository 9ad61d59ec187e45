"""One connection to a camera: its packets of video, as they arrive."""

import contextlib
import errno
import sys
import time
from collections.abc import Iterator
from typing import cast

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from egzsl_daemon.clients.live.decoder import VideoPacket
from egzsl_daemon.clients.live.faults import NO_ANSWER, TIMEOUT_SECONDS, CameraError, explained
from egzsl_daemon.clients.live.playlist import PlaylistFetcher
from egzsl_daemon.clients.live.source import LiveSource
from egzsl_daemon.clients.live.tls import Trust

_LIVE = {
    # Frames are timed by their arrival, so nothing is gained by waiting to learn the clock.
    "fpsprobesize": "0",
    "fflags": "-genpts",
}
_HTTP = {
    "analyzeduration": "200000",  # microseconds, by a clock that takes any JPEGs for 25 a second
    # A picture is never recognised for certain, so the search would read to its end. That is an
    # error if the camera stated no length, and a long wait if more pictures follow.
    "formatprobesize": "2048",
}
_RTSP = {
    "allowed_media_types": "video",
    # The camera describes its stream. Probing would give each connection a decoder of its own.
    "probesize": "32",
    "skip_frame": "all",
    "buffer_size": str(2**22),  # over UDP a key frame comes in one burst
}


@contextlib.contextmanager
def connect(source: LiveSource, trust: Trust, transport: str) -> Iterator[InputContainer]:
    """Raises CameraError."""
    if source.scheme == "https" and ".m3u8" in source.address.lower():
        with _connect_to_playlist(source, trust) as container:
            yield container
        return
    with trust.options() as tls:
        started = time.monotonic()
        try:
            container = _open(source, tls, transport)
        except av.FFmpegError as error:
            if _timed_out(started):
                raise CameraError(NO_ANSWER) from None
            if error.errno in (errno.EIO, errno.EINVAL):
                trust.diagnose()
            if error.errno == errno.EIO and source.scheme == "http":
                raise CameraError("it hangs up, or redirects to an untrusted https://") from None
            raise explained(error) from None
        with container:
            yield container


@contextlib.contextmanager
def _connect_to_playlist(source: LiveSource, trust: Trust) -> Iterator[InputContainer]:
    fetcher = PlaylistFetcher(trust.context())
    options = {"http_persistent": "0", "http_multiple": "0", "fpsprobesize": "0"}
    try:
        container = av.open(
            source.url, "r", "hls", options, timeout=TIMEOUT_SECONDS, io_open=fetcher.open
        )
    except av.FFmpegError as error:
        trust.diagnose()
        raise fetcher.fault or explained(error) from None
    with container:
        try:
            yield container
        except CameraError as error:
            raise fetcher.fault or error from None


def _timed_out(since: float) -> bool:
    """Each protocol reports a time-out as another error, or as the end."""
    return time.monotonic() - since >= TIMEOUT_SECONDS


def _open(source: LiveSource, tls: dict[str, str], transport: str) -> InputContainer:
    address = source.address
    if source.scheme.startswith("http"):
        # Going by the ending, FFmpeg would want a file with a length. No fragment is ever sent.
        url = source.url + "#" * address.lower().endswith((".jpg", ".jpeg", ".png", ".bmp"))
        return av.open(url, options=_LIVE | _HTTP | tls, timeout=TIMEOUT_SECONDS)
    if source.scheme:
        rtsp = _RTSP | {"rtsp_transport": transport} if source.scheme.startswith("rtsp") else {}
        return av.open(source.url, options=_LIVE | rtsp | tls, timeout=TIMEOUT_SECONDS)
    if sys.platform == "darwin":
        return av.open(address, format="avfoundation", options={"framerate": "30"})
    return av.open(f"/dev/video{address}" if address.isdecimal() else address, format="v4l2")


def video_of(container: InputContainer) -> VideoStream:
    if not container.streams.video:
        raise CameraError("it sends no video")
    stream = container.streams.video[0]
    if not stream.codec_context:
        raise CameraError("its video has a codec that cannot be decoded; choose H.264 or H.265")
    return stream


def packets(container: InputContainer, stream: VideoStream) -> Iterator[VideoPacket]:
    """Until the stream ends. Raises CameraError."""
    arriving = _video_packets(container, stream)
    # A playlist's segments, and a file behind an address, come faster than they were filmed.
    return _paced(arriving) if container.format.name == "hls" or container.duration else arriving


def _video_packets(container: InputContainer, stream: VideoStream) -> Iterator[VideoPacket]:
    heard_at = time.monotonic()
    try:
        # Of every stream, since FFmpeg's time-out would be put off for ever by the audio.
        for packet in container.demux():
            if packet.stream_index == stream.index and packet.size:
                yield cast(VideoPacket, packet)
                heard_at = time.monotonic()
            elif packet.size and _timed_out(heard_at):
                raise CameraError("its video has stopped, though its audio or data goes on")
    except av.FFmpegError as error:
        # FFmpeg also reports as EIO the end of a snapshot whose length was not stated.
        if error.errno != errno.EIO and not _timed_out(heard_at):
            raise explained(error) from None
    if _timed_out(heard_at):
        raise CameraError(f"it has sent no video for {TIMEOUT_SECONDS:g} seconds")


def _paced(arriving: Iterator[VideoPacket]) -> Iterator[VideoPacket]:
    due, last = time.monotonic(), None
    for packet in arriving:
        if (stamp := packet.pts if packet.dts is None else packet.dts) is not None:
            now, step = time.monotonic(), float((stamp - (last or stamp)) * packet.time_base)
            # A jump of the clock is no pause, and time that was lost is not made up for ever.
            due = max(due + (step if 0 < step < TIMEOUT_SECONDS else 0), now - TIMEOUT_SECONDS)
            last = stamp
            time.sleep(max(0, due - now))
        yield packet
