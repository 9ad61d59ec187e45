from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from prometheus_client import CollectorRegistry

from egzsl_daemon.checkpoint.format import CameraState
from egzsl_daemon.encoder.folder import ModelFolder
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.media.decode import read_pixels
from egzsl_daemon.messages.commands import CameraSetup, Region
from egzsl_daemon.messages.frames import Frame
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.classifier import Classifier
from egzsl_daemon.model.training_set import TaughtClass, TrainingSet
from egzsl_daemon.monitoring.objects import ObjectMetrics
from egzsl_daemon.pipeline import following
from egzsl_daemon.pipeline.cameras import Camera
from egzsl_daemon.pipeline.following import MOST_CROPS, Follower
from egzsl_daemon.pipeline.predictions import Origin
from egzsl_daemon.pipeline.view_cache import ViewCache
from egzsl_daemon.pipeline.views import Job, decode_views
from egzsl_daemon.pipeline.visit import zones_of
from support.yard import BLUE, RED, Yard, shot, walker

ORIGIN = Origin(SimpleNamespace(frames=SimpleNamespace(name="feed")), "tiny", "group")
STANDING = walker(100)


@pytest.fixture(scope="module")
def encoder(tiny_model):
    return ImageEncoder(ModelFolder.open(tiny_model), "cpu")


@pytest.fixture(scope="module")
def snapshots(encoder):
    """The same shots of a red and a blue thing, under different names."""
    size, text = encoder.folder.manifest.image_size, TextEncoder(encoder.folder)
    shots = [read_pixels(shot(colour, n), size) for colour in (RED, BLUE) for n in range(5)]
    x, labels = encoder.encode(np.array(shots)), np.repeat([0, 1], 5)

    def taught(name, background=False):
        classes = TaughtClass("0", name, background=background), TaughtClass("1", "blue")
        ids = tuple(map(str, range(10)))
        base = teach(TrainingSet(classes, ids, x, labels, np.ones_like(labels), 1), text)
        return SimpleNamespace(trained=SimpleNamespace(digest=name), classifier=Classifier(base))

    return {"red": taught("red"), "guard": taught("guard"), "flag": taught("flag", True)}


class Gate:
    def __init__(self, encoder, snapshot):
        self.encoder, self.snapshot, self.yard = encoder, snapshot, Yard()
        self.setup, self.camera = CameraSetup("gate", objects=True), Camera("gate", 0)
        self.offset, self.events, self.ended = 0, [], []
        self._start()

    def _start(self):
        self.registry = CollectorRegistry()
        self.follower = Follower(self.encoder, ORIGIN, ObjectMetrics(self.registry))

    def film(self, *scenes):
        """A frame a second. The objects in the last."""
        for things in scenes:
            self.offset += 1
            frame = Frame(self.yard.jpeg(things), "gate")
            job = Job(0, self.offset, 1000 * self.offset, frame, self.camera, self.setup)
            decode_views(job, frame.content, 64, ViewCache())
            followed = self.follower.follow([job], self.snapshot)
            self.events += followed.events
            self.ended += followed.ended
        return followed.frames.get((0, self.offset))

    def arrive(self):
        return self.film([], [walker(40)], [walker(70)], *[[STANDING]] * 3)

    def restart(self):
        self.events += self.follower.release({0})
        stored = msgspec.json.encode(self.camera.state(final=True))
        self.camera = Camera("gate", 0)
        self.camera.restore(msgspec.json.decode(stored, type=CameraState))
        self._start()

    def told(self):
        return [(event.phase, event.label) for event in self.events]

    def metric(self, name):
        return self.registry.get_sample_value(f"egzsl_{name}")


@pytest.fixture
def gate(encoder, snapshots):
    return Gate(encoder, snapshots["red"])


def test_a_long_stay_costs_a_few_crops_and_is_one_visit(gate):
    gate.arrive()
    gate.film(*[[STANDING]] * 40, *[[]] * 4)
    assert gate.told() == [("began", "red"), ("ended", "red")]
    assert 2 <= gate.metric("object_encodings_total") <= 6
    assert len(gate.ended) == 1


def test_a_thing_is_cropped_again_as_soon_as_it_is_all_in_the_picture(gate):
    gate.film([], *[[walker(-4)]] * 5)
    assert not gate.film([walker(-4)]).found[0].encoded
    assert gate.film([walker(4)]).found[0].encoded


def test_a_lesson_renames_a_track_and_a_background_class_ends_it(gate, snapshots):
    gate.arrive()
    for name in ("guard", "flag"):
        gate.snapshot = snapshots[name]
        (found,) = gate.film([STANDING]).found
    assert found.answer.status == "background"
    assert gate.told() == [("began", "red"), ("changed", "guard"), ("ended", "guard")]
    assert gate.events[1].previous == "red"


def test_a_crowd_is_named_over_several_frames_and_says_so(gate):
    crowd = [walker(x, y) for x in range(10, 300, 50) for y in (20, 150)]
    first = gate.film([], crowd)
    assert (len(first.found), first.cut) == (MOST_CROPS, True)
    second = gate.film(crowd)
    assert (len(second.found), second.cut) == (len(crowd), False)
    assert gate.metric("object_encodings_total") <= 2 * MOST_CROPS
    assert gate.metric("object_frames_cut_total") == 1


def test_a_camera_past_the_limit_says_that_it_was_cut(gate, monkeypatch):
    monkeypatch.setattr(following, "MOST_CAMERAS", 0)
    assert gate.film([STANDING]).cut


def test_a_restart_ends_what_moves_and_goes_on_with_what_stands(gate):
    (before,) = gate.arrive().found
    gate.film(*([STANDING, walker(20 + 30 * n, 170, BLUE)] for n in range(3)))
    gate.restart()
    assert gate.told() == [("began", "red"), ("began", "blue"), ("ended", "blue")]
    gate.film([STANDING])
    gate.restart()
    gate.yard.ground *= 0.7
    gate.film([STANDING])
    passing = gate.film(*([STANDING, walker(50 + 25 * n, 110, BLUE)] for n in range(6)))
    assert passing.found[0].answer.track == before.answer.track
    assert ("ended", "red") not in gate.told()


@pytest.mark.parametrize("reason", ["it has left", "objects are off", "the camera is silent"])
def test_a_track_from_before_a_restart_ends_once(gate, reason):
    gate.arrive()
    gate.restart()
    gate.setup = CameraSetup("gate", objects=reason != "objects are off")
    if reason == "the camera is silent":
        gate.events += gate.follower.tend({"gate": gate.setup}, [gate.camera])
    gate.film([], [])
    assert gate.told() == [("began", "red"), ("ended", "red")]
    assert (gate.events[1].track, gate.events[1].offset) == (gate.events[0].track, 6)
    assert gate.metric("objects_present") == 0


@pytest.mark.parametrize("silent", [True, False])
def test_tracks_end_when_their_camera_falls_silent_or_stops_looking(gate, silent):
    gate.arrive()
    gate.follower.note_parked()
    gate.camera.silent = silent
    gate.events += gate.follower.tend({"gate": gate.setup} if silent else {}, [])
    assert gate.told() == [("began", "red"), ("ended", "red")]
    assert not gate.camera.parked


def test_a_thing_is_in_the_zones_that_hold_its_feet_or_most_of_it():
    boxes = {"floor": (0, 0.75, 1, 1), "door": (0.3, 0, 0.7, 0.7), "sky": (0, 0, 1, 0.3)}
    regions = {name: Region(box) for name, box in boxes.items()}
    assert zones_of((0.4, 0.2, 0.6, 0.8), regions) == ("floor", "door")
