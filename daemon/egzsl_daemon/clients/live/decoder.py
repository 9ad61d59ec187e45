"""Decodes only what the wanted frames need, and holds no memory that it can do without."""

import contextlib
from collections.abc import Sequence

import av
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from egzsl_daemon.media.video import to_jpeg

type VideoPacket = av.Packet[VideoStream]
Packets = Sequence[VideoPacket]

MOST_PACKETS = 300
"""No more than these are kept undecoded, or for decoding again."""
FAILURES_TO_GIVE_UP = 3


class LazyDecoder:
    """For one thread at a time.

    A decoder of 1080p holds some 10 MB, so it is let go when a key frame is expected before the
    next wanted frame. If none comes, a new decoder starts again from the last one.
    """

    def __init__(self, stream: VideoStream, sparse: bool) -> None:
        self.restarts = sparse
        """Whether to begin anew at each key frame, so that no packet before one is needed."""
        self._stream = stream
        self._codec: VideoCodecContext | None = None
        self._since_key: list[VideoPacket] | None = []
        """None once they are too many."""
        self._failures = 0

    def newest(self, packets: Packets, more_to_come: bool) -> bytes | None:
        """The last picture of the packets that follow those given before, or begin at a key frame.

        `more_to_come` says that the next call is expected before the next key frame.
        """
        if self.restarts and packets[0].is_keyframe:
            self._codec, self._since_key = None, []
        fresh, replay = self._codec is None, self._since_key or []
        codec = self._codec = self._codec or self._new_codec()
        frame = _last_frame(codec, [*replay, *packets] if fresh else packets)
        known = self._since_key is not None and len(replay) + len(packets) <= MOST_PACKETS
        self._since_key = [*replay, *packets] if known and self.restarts else None
        # A decoder that reorders frames gives up its first only when it is drained.
        if self._since_key and not (more_to_come and frame):
            with contextlib.suppress(av.FFmpegError):
                frame = [frame, *codec.decode(None)][-1]
            self._codec = None

        # With gradual refresh, what is marked as a key frame is no picture by itself.
        self._failures = 0 if frame else self._failures + 1
        self.restarts &= self._failures < FAILURES_TO_GIVE_UP
        aspect = codec.sample_aspect_ratio or self._stream.sample_aspect_ratio
        return frame and to_jpeg(frame, float(aspect or 0))

    def _new_codec(self) -> VideoCodecContext:
        described = self._stream.codec_context
        codec = av.CodecContext.create(described.name, "r")
        assert isinstance(codec, VideoCodecContext)
        codec.thread_count = 1  # each thread would hold frames of its own
        codec.extradata = described.extradata
        if described.name == "mjpeg":  # or what a cut picture lacks would be made up
            codec.options = {"err_detect": "explode"}
        if described.name == "rawvideo":  # a webcam's, whose packets do not say what they hold
            codec.width, codec.height = described.width, described.height
            codec.pix_fmt = described.pix_fmt or "yuyv422"
        return codec


def _last_frame(codec: VideoCodecContext, packets: Packets) -> av.VideoFrame | None:
    frame = None
    for packet in packets:
        codec.skip_frame = "DEFAULT" if packet is packets[-1] else "NONREF"
        with contextlib.suppress(av.FFmpegError):  # a damaged packet costs only itself
            frame = [frame, *codec.decode(packet)][-1]
    return frame
