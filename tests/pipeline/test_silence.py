"""A camera is judged by its own pace, and only while the daemon could have heard it."""

import time

import pytest

from egzsl_daemon.pipeline.cameras import Cameras
from egzsl_daemon.pipeline.silence import SilenceDetector


class KafkaConfig:
    """One camera and a detector, on a made-up clock."""

    def __init__(self, monkeypatch):
        self.now, self.alarms = 0, 0
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        self.cameras, self.reachable = Cameras(), {0}
        self.detector = SilenceDetector(self.cameras, lambda _: self.reachable)

    def wait(self, seconds, owned=frozenset({0}), behind=0):
        for _ in range(seconds):
            self.now += 1
            self.alarms += len(self.detector.newly_silent(owned, behind))
        return self.alarms

    def film(self, frames, gap, name="dock"):
        for _ in range(frames):
            self.wait(gap)
            camera = self.cameras.get(name, 0)
            camera.pace.note_frame(self.now * 1000)
            camera.silent = False


@pytest.fixture
def kafka(monkeypatch):
    return KafkaConfig(monkeypatch)


@pytest.mark.parametrize(("gap", "limit"), [(1, 30), (600, 2400)])
def test_silence_is_told_once_after_four_usual_gaps(kafka, gap, limit):
    kafka.film(20, gap)
    assert kafka.wait(limit - 4) == 0
    assert kafka.wait(8) == 1
    assert kafka.wait(10 * limit) == 1


def test_time_in_which_the_daemon_could_not_listen_does_not_count(kafka):
    kafka.film(20, 1)
    assert kafka.wait(600, owned=set()) == 0
    assert kafka.wait(600, behind=60) == 0
    kafka.reachable = set()
    assert kafka.wait(600) == 0
    kafka.reachable = {0}
    kafka.now += 600  # the machine was suspended
    assert kafka.wait(20) == 0
    assert kafka.wait(20) == 1


def test_a_slow_camera_read_from_a_backlog_is_known_to_be_slow(kafka):
    for hour in range(5):
        kafka.cameras.get("dock", 0).pace.note_frame(hour * 3_600_000)
    assert kafka.wait(2 * 3600) == 0


def test_an_outage_does_not_hide_the_next_one(kafka):
    kafka.film(20, 1)
    kafka.wait(86_400)
    kafka.film(20, 1)
    assert kafka.wait(130) == 2


def test_the_pauses_of_a_camera_that_sends_on_motion_become_usual(kafka):
    for _ in range(20):
        kafka.film(20, 1)
        kafka.wait(3600)
    assert kafka.alarms == 4


def test_frames_without_a_camera_and_names_seen_twice_are_not_missed(kafka):
    kafka.film(20, 1, name="")
    kafka.film(2, 1, name="frame-7")
    assert kafka.wait(600) == 0


def test_a_restart_keeps_the_pace_and_does_not_repeat_the_event(kafka, monkeypatch):
    kafka.film(5, 60, name="slow")
    kafka.film(5, 1, name="gone")
    assert kafka.wait(40) == 1

    restarted = KafkaConfig(monkeypatch)
    restarted.cameras.restore(0, kafka.cameras.states({0})[0])

    assert restarted.wait(230) == 0
    assert restarted.wait(20) == 1
