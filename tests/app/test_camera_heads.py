"""Shots that name their camera, through a real daemon with the real weights."""

import itertools
import json

import pytest

from support.fixed_camera import frame
from support.rig import Rig, until


class Site:
    def __init__(self, rig):
        self.rig, self._seeds, self.sent = rig, itertools.count(), 0

    def teach(self, daemon, label, camera, floor, thing=None):
        before = daemon.classes().get(label, 0)
        shots = [frame(floor, thing, next(self._seeds)) for _ in range(5)]
        self.rig.send(".labels", shots, headers={"label": label, "camera": camera})
        until(lambda: daemon.classes().get(label) == before + 5)

    def answers(self, camera, floor, thing=None, count=3):
        frames = [frame(floor, thing, next(self._seeds)) for _ in range(count)]
        self.rig.send("", frames, key=camera)
        self.sent += count
        until(lambda: len(self.rig.read(".predictions")) >= self.sent)
        return self.rig.read_json(".predictions")[-count:]

    def labels(self, *view):
        return {each["label"] for each in self.answers(*view)}


@pytest.fixture
def site(broker, tmp_path, real_model):
    with Rig(broker, tmp_path, real_model) as rig:
        yield Site(rig)


def test_the_empty_view_is_enough_to_notice_something_new(site):
    rig = site.rig
    daemon = rig.start("--no-reuse")
    site.teach(daemon, "lawn", "yard", "grass")

    empty, visited = site.answers("yard", "grass"), site.answers("yard", "grass", "coffee")

    assert all(each["label"] == "lawn" and each["anomaly"] < 1 for each in empty)
    assert all(each["status"] == "unknown" and each["anomaly"] > 1 for each in visited)

    rig.send("", [rig.embedding(0, camera="yard")])
    assert "anomaly" not in rig.predictions(7)[-1]
    site.sent += 1

    daemon.stop()
    daemon = rig.start("--no-reuse", box="new box")
    until(lambda: daemon.classes() == {"lawn": 5})
    assert site.labels("yard", "grass", "coffee") == {None}

    version = daemon.status()["labels_through"]
    rig.send(".labels", [json.dumps({"op": "camera", "camera": "yard", "sensitivity": 0.25})])
    until(lambda: daemon.status()["labels_through"] != version)
    assert site.labels("yard", "grass", "coffee") == {"lawn"}


def test_one_cameras_lesson_leaves_anothers_answers_alone(site):
    daemon = site.rig.start("--no-reuse", "--evolve", "off")
    site.teach(daemon, "state 1", "yard", "grass", "cat")
    site.teach(daemon, "state 2", "yard", "grass", "coffee")
    picture = frame("grass", "cat", seed=1000)
    site.rig.send("", [picture], key="yard")
    (before,) = site.rig.predictions(1)

    site.teach(daemon, "state 3", "wall", "brick", "cat")
    site.teach(daemon, "state 4", "wall", "brick", "rocket")
    site.rig.send("", [picture], key="yard")
    after = site.rig.predictions(2)[-1]
    site.sent += 2

    assert before["label"] == after["label"] == "state 1"
    assert (before["score"], before["anomaly"]) == (after["score"], after["anomaly"])
    assert site.labels("wall", "brick", "cat") == {"state 3"}
    assert site.labels("yard", "grass", "coffee") == {"state 2"}
