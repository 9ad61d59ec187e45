"""Which frames are taken and what they cost, on a made-up clock."""

import io
import threading

import av
import numpy as np
import pytest
from PIL import Image

from egzsl_daemon.clients.live import decoder, sampler
from egzsl_daemon.clients.live.faults import CameraError
from egzsl_daemon.clients.live.sampler import Sampler
from egzsl_daemon.clients.live.schedule import Schedule
from support.rtsp import encoded

BITS = 10


def taken(times, key_every, fps):
    schedule, chosen = Schedule(fps), []
    for index, now in enumerate(times):
        if key_frame := index % key_every == 0:
            schedule.note_key_frame(now)
        if schedule.is_due(now, key_frame):
            schedule.note_taken(now)
            chosen.append(index)
    return np.array(chosen)


def arrivals(rate, seconds=2000, jitter=0.03):
    noise = np.random.default_rng(0).uniform(0, jitter, int(rate * seconds))
    return np.sort(np.arange(len(noise)) / rate + noise)


@pytest.mark.parametrize("fps", [0.1, 1, 3])
@pytest.mark.parametrize(
    ("rate", "key_every"), [(5, 1), (15, 10), (25, 30), (25, 50), (29.97, 30), (20, 21), (25, 400)]
)
def test_the_rate_is_kept_whatever_the_cameras_rate_and_key_frames(rate, key_every, fps):
    times = arrivals(rate)

    gaps = np.diff(times[taken(times, key_every, fps)])[5:]

    assert 1 / gaps.mean() == pytest.approx(fps, rel=0.021)
    assert gaps.max() < 1.55 / fps + 1 / rate


@pytest.mark.parametrize(
    ("rate", "key_every", "fps"), [(25, 25, 1), (29.97, 30, 1), (25, 10, 1), (25, 50, 0.2)]
)
def test_key_frames_alone_are_taken_where_they_come_often_enough(rate, key_every, fps):
    times = np.maximum(arrivals(rate), 0.5)  # a connection begins with a burst

    assert not any(taken(times, key_every, fps)[4:] % key_every)


def test_after_a_stall_frames_are_due_in_step_with_the_one_that_ended_it():
    schedule = Schedule(fps=1)
    for now in (0, 2, 4):
        schedule.note_key_frame(now)
    schedule.note_taken(0.5)
    schedule.note_taken(4)

    assert [schedule.is_due(now, key_frame=False) for now in (4.3, 4.7, 4.8)] == [0, 0, 1]


def test_a_stall_is_not_made_up_for_and_a_slow_camera_loses_no_frame():
    times = np.concatenate([arrivals(25, 10), np.full(200, 18.0), 18 + arrivals(25, 10)])
    assert np.diff(times[taken(times, 25, 1)]).min() >= 0.25
    assert len(taken(arrivals(2, 100), 1, 5)) == 200


def numbered(index):
    """A picture that shows its number in stripes."""
    stripes = np.array([[255 * (index >> bit & 1) for bit in range(BITS)]], np.uint8)
    return Image.fromarray(stripes).resize((16 * BITS, 32), Image.Resampling.NEAREST).convert("RGB")


def sampled(frames, fps, kind="h264"):
    """The numbers of the pictures that are delivered, and of the packets that they came with."""
    found = []

    def deliver(jpeg, _):
        row = np.asarray(Image.open(io.BytesIO(jpeg)).convert("L"))[16, 8::16]
        found.append((sum(1 << bit for bit in range(BITS) if row[bit] > 128), at))

    with av.open(io.BytesIO(b"".join(frames)), format=kind) as container:
        reader = Sampler(container.streams.video[0], fps, deliver)
        for at, packet in enumerate(each for each in container.demux() if each.size):
            reader.add(packet, at / 25)
            reader.finish()
    return np.array(found).T


def film(key_every, count=500, more="", **options):
    settings = f"keyint={key_every}:scenecut=0:{more}"
    return encoded(map(numbered, range(count)), x264_params=settings, **options)


@pytest.mark.parametrize("fps", [0.5, 1, 5, 25])
@pytest.mark.parametrize("key_every", [1, 25, 50, 100, 1000])
def test_each_picture_is_the_one_that_had_just_arrived(key_every, fps):
    shown, arrived = sampled(film(key_every), fps)

    assert list(shown) == list(arrived)
    assert len(shown) == pytest.approx(20 * fps, abs=1)


@pytest.mark.parametrize("fps", [1, 5])
@pytest.mark.parametrize(
    "more", ["bframes=3:b-adapt=0", "bframes=2:b-adapt=0:open-gop=1", "intra-refresh=1"]
)
def test_reordered_frames_and_gradual_refresh_keep_their_order_and_rate(more, fps):
    shown, arrived = sampled(film(75, more=more, tune="psnr"), fps)

    assert min(np.diff(shown)) > 0
    assert max(abs(shown - arrived)) <= 12
    assert len(shown) >= 20 * fps - 4


def test_h265_is_read_alike():
    settings = "keyint=50:scenecut=0:log-level=none:pools=none"
    frames = encoded(map(numbered, range(200)), encoder="libx265", x265_params=settings)

    shown, arrived = sampled(frames, 1, "hevc")

    assert list(shown) == list(arrived)
    assert len(shown) == pytest.approx(8, abs=1)


def test_so_are_a_webcams_raw_pictures():
    header = b"YUV4MPEG2 W160 H32 F25:1 Cmono\n"
    frames = [b"FRAME\n" + numbered(index).convert("L").tobytes() for index in range(100)]

    shown, arrived = sampled([header, *frames], 5, "yuv4mpegpipe")

    assert list(shown) == list(arrived)
    assert len(shown) == pytest.approx(20, abs=1)


@pytest.mark.parametrize(
    ("key_intervals", "most"),
    [([25] * 20, 0.05), ([50] * 10, 0.45), ([100] * 5, 0.85), ([25, 25, 225] * 2, 0.85)],
)
def test_packets_that_no_wanted_picture_needs_are_not_decoded(key_intervals, most, monkeypatch):
    decoded, decode = [], decoder._last_frame
    monkeypatch.setattr(decoder, "_last_frame", lambda c, p: decoded.extend(p) or decode(c, p))

    shown, _ = sampled([frame for count in key_intervals for frame in film(count, count)], 1)

    assert len(shown) == pytest.approx(sum(key_intervals) / 25, abs=1)
    assert len(decoded) < most * sum(key_intervals)


def test_damaged_packets_cost_no_more_than_their_own_pictures():
    frames = film(50)
    for index in (100, 219, 330):
        frames[index] = frames[index][:-8] + b"\xff" * 8

    shown, arrived = sampled(frames, 1)

    assert len(shown) >= 17
    assert list(shown[-5:]) == list(arrived[-5:])


def test_video_that_never_decodes_is_a_fault():
    # Each frame's unit, without those before it that say how to read it.
    headless = [b"\0\0\1" + frame.split(b"\0\0\1")[-1] for frame in film(1, 1000)]

    with pytest.raises(CameraError, match="cannot be decoded"):
        sampled(headless, 1)


def test_a_host_that_falls_behind_takes_the_next_key_frame_and_says_so(caplog):
    sampler._warn_of_overload.cache_clear()
    freed, arrived = threading.Event(), []

    def deliver(*_):
        freed.wait()
        arrived.append(at)

    with av.open(io.BytesIO(b"".join(film(100, 130)))) as container:
        slow = Sampler(container.streams.video[0], 1, deliver)
        for at, packet in enumerate(each for each in container.demux() if each.size):
            slow.add(packet, at / 25)
            if at >= 40:
                freed.set()
                slow.finish()

    assert arrived[:2] == [40, 100]
    assert len(arrived) > 2
    assert len(caplog.messages) == 1
    assert "decodes video too slowly" in caplog.text
