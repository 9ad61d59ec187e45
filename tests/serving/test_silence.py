"""A camera is judged by its own pace, and only while the daemon could have heard it."""

import time

import pytest

from egzsl_daemon.serving.cameras import Cameras
from egzsl_daemon.serving.silence import SilenceDetector


class Site:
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
def site(monkeypatch):
    return Site(monkeypatch)


@pytest.mark.parametrize(("gap", "limit"), [(1, 30), (600, 2400)])
def test_silence_is_told_once_after_four_usual_gaps(site, gap, limit):
    site.film(20, gap)
    assert site.wait(limit - 4) == 0
    assert site.wait(8) == 1
    assert site.wait(10 * limit) == 1


def test_time_in_which_the_daemon_could_not_listen_does_not_count(site):
    site.film(20, 1)
    assert site.wait(600, owned=set()) == 0
    assert site.wait(600, behind=60) == 0
    site.reachable = set()
    assert site.wait(600) == 0
    site.reachable = {0}
    site.now += 600  # the machine was suspended
    assert site.wait(20) == 0
    assert site.wait(20) == 1


def test_a_slow_camera_read_from_a_backlog_is_known_to_be_slow(site):
    for hour in range(5):
        site.cameras.get("dock", 0).pace.note_frame(hour * 3_600_000)
    assert site.wait(2 * 3600) == 0


def test_an_outage_does_not_hide_the_next_one(site):
    site.film(20, 1)
    site.wait(86_400)
    site.film(20, 1)
    assert site.wait(130) == 2


def test_the_pauses_of_a_camera_that_sends_on_motion_become_usual(site):
    for _ in range(20):
        site.film(20, 1)
        site.wait(3600)
    assert site.alarms == 4


def test_frames_without_a_camera_and_names_seen_twice_are_not_missed(site):
    site.film(20, 1, name="")
    site.film(2, 1, name="frame-7")
    assert site.wait(600) == 0


def test_a_restart_keeps_the_pace_and_does_not_repeat_the_event(site, monkeypatch):
    site.film(5, 60, name="slow")
    site.film(5, 1, name="gone")
    assert site.wait(40) == 1

    restarted = Site(monkeypatch)
    restarted.cameras.remember(0, site.cameras.memories({0})[0])

    assert restarted.wait(230) == 0
    assert restarted.wait(20) == 1
