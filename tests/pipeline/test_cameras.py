import time
from bisect import bisect
from collections import Counter

import msgspec
import pytest
from confluent_kafka import Message

from egzsl_daemon import limits
from egzsl_daemon.checkpoint.format import CameraState
from egzsl_daemon.messages.payload import Space
from egzsl_daemon.pipeline.cameras import WHOLE, Cameras
from egzsl_daemon.pipeline.debounce import Observation, SettledLabel
from egzsl_daemon.pipeline.decode_queue import DecodeQueue


def changes(labels, milliseconds_apart, settled=None, certainty=0.5, settle=1):
    settled = settled or SettledLabel()
    return [
        (index, label)
        for index, label in enumerate(labels)
        if settled.settles_on(label, Observation(index * milliseconds_apart, certainty, settle))
    ]


def test_a_slow_camera_settles_in_three_frames_and_a_fast_one_in_ten():
    assert changes("aaaabbabbb", 1000) == [(2, "a"), (9, "b")]
    assert changes("a" * 12 + "b" * 9 + "a" + "b" * 10, 33) == [(9, "a"), (31, "b")]
    assert changes("ab" * 50, 1000) == []


@pytest.mark.parametrize("gap", [800, 1000, 1200, 60_000])
def test_two_sure_frames_a_second_apart_settle_but_one_does_not(gap):
    assert changes("aabaabbaa", gap, certainty=0.9) == [(1, "a"), (6, "b"), (8, "a")]


def test_sure_frames_still_need_their_time():
    assert changes("a" * 5 + "bbbb" + "a", 200, certainty=1) == [(4, "a")]


def test_a_camera_may_ask_for_more_time_or_for_none():
    assert changes("a" * 30 + "b" * 31, 1000, certainty=1, settle=30) == [(60, "b")]
    assert changes("a" * 200, 40, certainty=1, settle=5) == [(119, "a")]
    assert changes("aab", 40, certainty=0.9, settle=0) == [(0, "a"), (2, "b")]
    assert changes("aaab", 40, certainty=0.5, settle=0) == [(2, "a")]


def test_a_clock_that_is_set_back_does_not_stop_a_label_from_settling():
    settled, stamps = SettledLabel(), [3_600_000, 3_602_000, 0, 2_000, 4_000]
    found = [settled.settles_on("a", Observation(stamp, 1, 5)) for stamp in stamps]
    assert found == [False, False, False, False, True]


@pytest.mark.parametrize(("final", "expected"), [({0}, []), (set(), [(2, "a")])])
def test_a_settled_label_is_announced_again_only_after_a_crash(final, expected):
    before, after = Cameras(), Cameras()
    before.get("dock", 0)
    changes("aaa", 1000, before.get("dock", 0).settled[WHOLE])

    after.restore(0, before.states(final)[0])

    assert changes("aaaa", 1000, after.get("dock", 0).settled[WHOLE]) == expected


def test_keys_that_never_repeat_do_not_use_up_the_camera_limit():
    cameras = Cameras()
    for number in range(limits.CAMERAS + 500):
        cameras.get(f"frame-{number}", 0)
    assert len(cameras._seen_once) == limits.CAMERAS

    assert (cameras.regulars(), cameras.evicted_at) == ([], None)


def send(cameras, name, frames):
    for _ in range(frames):
        (camera := cameras.get(name, 0)).pace.note_frame(0)
    return camera


def test_keys_seen_twice_displace_each_other_and_no_camera():
    cameras = Cameras()
    old = send(cameras, "old", 20)
    for number in range(limits.CAMERAS + 500):
        send(cameras, f"frame-{number}", 2)

    assert send(cameras, "new", 2).regular
    assert cameras.get("old", 0) is old
    assert len(cameras.regulars()) == limits.CAMERAS
    assert cameras.evicted_at


def test_at_the_limit_new_cameras_displace_the_longest_idle(monkeypatch):
    monkeypatch.setattr(limits, "CAMERAS", 50)
    cameras = Cameras()
    for number in [*range(50), 0]:
        send(cameras, str(number), 20)
    for name in "ab" * 20:
        send(cameras, name, 1)

    names = {camera.name for camera in cameras.regulars()}
    assert names ^ set(map(str, range(50))) == {"1", "2", "a", "b"}


def test_a_camera_of_format_1_is_remembered():
    stored = b'["dock", 1.0, 2.0, 3, {"": ["van", true], "door": [null, true]}]'
    cameras = Cameras()
    cameras.restore(0, [msgspec.json.decode(stored, type=CameraState)])
    views = cameras.get("dock", 0).settled.values()
    assert [(each.label, each.status) for each in views] == [("van", "known"), (None, None)]


@pytest.mark.parametrize("clock_error", [0, -3600, 3600])
def test_under_overload_a_busy_camera_cannot_crowd_out_slow_ones(monkeypatch, clock_error):
    """A simulated daemon manages 10 frames a second, and is sent 30 + 4 x 1."""
    now = start = 1.8e9
    monkeypatch.setattr(time, "time", lambda: now)
    monkeypatch.setattr(time, "monotonic", lambda: now)
    decode_queue = DecodeQueue(Space("m/1", 1), 8, 1, 1, Cameras(), max_lag=2)
    sent = [(start + tick / 30, "busy") for tick in range(30 * 100)]
    sent += [(start + tick / 4, f"slow-{tick % 4}") for tick in range(4 * 100)]
    messages = [
        Message(
            value=b'{"embedding": [1], "model": "m/1"}',
            key=name.encode(),
            timestamp=(1, int((at + clock_error) * 1000)),
        )
        for at, name in sorted(sent)
    ]
    arrivals = sorted(at for at, _ in sent)
    answered, oldest = Counter(), 0
    for index in range(0, len(messages), 2):
        now = max(now, arrivals[index + 1])
        decode_queue.backlog.note_lag(bisect(arrivals, now) - index)
        decode_queue.add(messages[index : index + 2], {})
        for job in decode_queue.take()[0]:
            if not job.skipped:
                now += 0.1
                answered[job.camera.name] += 1
                oldest = max(oldest, now - job.timestamp / 1000 + clock_error)

    assert min(answered[f"slow-{number}"] for number in range(4)) >= 98
    assert answered["busy"] >= 580
    assert oldest < 2
