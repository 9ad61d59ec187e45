import time
from collections import Counter

import pytest
from confluent_kafka import Message

from egzsl_daemon import limits
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.messages.payload import Space
from egzsl_daemon.serving.cameras import WHOLE, Cameras
from egzsl_daemon.serving.intake import Intake
from egzsl_daemon.serving.settling import SettledLabel


def changes(labels, milliseconds_apart, settled=None):
    settled = settled or SettledLabel()
    return [
        (index, label)
        for index, label in enumerate(labels)
        if settled.settles_on(label, index * milliseconds_apart)
    ]


def test_a_slow_camera_settles_in_three_frames_and_a_fast_one_in_ten():
    assert changes("aaaabbabbb", 1000) == [(2, "a"), (9, "b")]
    assert changes("a" * 12 + "b" * 9 + "a" + "b" * 10, 33) == [(9, "a"), (31, "b")]
    assert changes("ab" * 50, 1000) == []


@pytest.mark.parametrize(("final", "expected"), [({0}, []), (set(), [(2, "a")])])
def test_a_settled_label_is_announced_again_only_after_a_crash(final, expected):
    before, after = Cameras(), Cameras()
    before.get("dock", 0)
    changes("aaa", 1000, before.get("dock", 0).settled[WHOLE])

    after.remember(0, before.memories(final)[0])

    assert changes("aaaa", 1000, after.get("dock", 0).settled[WHOLE]) == expected


def test_keys_that_never_repeat_do_not_use_up_the_camera_limit():
    cameras = Cameras()
    for number in range(limits.CAMERAS + 500):
        cameras.get(f"frame-{number}", 0)
    assert len(cameras.newcomers()) == limits.CAMERAS

    for number in range(2 * limits.CAMERAS):
        cameras.get(f"camera-{number // 2}", 0)
    with pytest.raises(BadInputError, match="which is the limit"):
        cameras.get("one too many", 0)
    assert cameras.get("camera-0", 0).regular


def test_under_overload_a_busy_camera_cannot_crowd_out_slow_ones(monkeypatch):
    """A simulated daemon manages 10 frames a second, and is sent 30 + 4 x 1."""
    now = start = 1.8e9
    monkeypatch.setattr(time, "time", lambda: now)
    intake = Intake(Space("m/1", 1), 8, 1, 1, Cameras(), max_lag=2)
    sent = [(start + tick / 30, "busy") for tick in range(30 * 100)]
    sent += [(start + tick / 4, f"slow-{tick % 4}") for tick in range(4 * 100)]
    messages = [
        Message(
            value=b'{"embedding": [1], "model": "m/1"}',
            key=name.encode(),
            timestamp=(1, int(at * 1000)),
        )
        for at, name in sorted(sent)
    ]
    answered, oldest = Counter(), 0
    for index in range(0, len(messages), 2):
        now = max(now, messages[index + 1].timestamp()[1] / 1000)
        intake.add(messages[index : index + 2], {})
        for job in intake.take()[0]:
            if not job.skipped:
                now += 0.1
                answered[job.camera.name] += 1
                oldest = max(oldest, now - job.timestamp / 1000)

    assert min(answered[f"slow-{number}"] for number in range(4)) >= 98
    assert answered["busy"] >= 580
    assert oldest < 2
