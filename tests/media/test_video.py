"""Video files that are damaged, or are not stored as they are shown."""

import io
from fractions import Fraction

import av
import pytest
from PIL import Image

from egzsl_daemon.errors import UserError
from egzsl_daemon.media.video import Recording


def clip(path, pixel_aspect=1, damaged=()):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"tune": "zerolatency"}, width=64, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        for index in range(30):
            frame = av.VideoFrame.from_image(Image.new("RGB", (64, 48), (8 * index, 0, 0)))
            container.mux(stream.encode(frame))
    with av.open(str(path)) as container:
        places = [packet.pos for packet in container.demux() if packet.size]
    with path.open("r+b") as file:
        for index in damaged:
            file.seek(places[index])
            file.write(b"\x7f\xff\xff\xff")  # the length of its first unit
    return Recording(str(path))


def test_a_bad_packet_costs_one_frame_and_one_warning(tmp_path, caplog):
    recording = clip(tmp_path / "clip.mp4", damaged=[7])

    for _ in range(2):
        times = [round(10 * still.seconds) for still in recording.stills(None)]
        assert times == [*range(7), *range(8, 30)]
    assert caplog.messages == [f"{tmp_path / 'clip.mp4'} is damaged; left out 1 of its frames"]


def test_a_video_of_nothing_but_bad_packets_is_refused(tmp_path):
    with pytest.raises(UserError, match="is damaged"):
        list(clip(tmp_path / "clip.mp4", damaged=range(30)).stills(None))


@pytest.mark.parametrize(
    ("pixel_aspect", "width"), [("2", 128), ("3/4", 48), ("1", 64), ("99", 64)]
)
def test_pixels_are_made_square(pixel_aspect, width, tmp_path):
    still = next(clip(tmp_path / "clip.mp4", pixel_aspect).stills(None))

    assert Image.open(io.BytesIO(still.jpeg)).size == (width, 48)
