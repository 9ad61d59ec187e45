import io
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import pytest
from confluent_kafka import Message
from PIL import Image, ImageDraw

from egzsl_daemon.encoder.folder import ModelFolder
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.messages.commands import CameraSetup, Region
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.classifier import Classifier
from egzsl_daemon.model.training_set import TaughtClass, TrainingSet
from egzsl_daemon.pipeline import view_cache
from egzsl_daemon.pipeline.cameras import Cameras
from egzsl_daemon.pipeline.classify import classify
from egzsl_daemon.pipeline.decode_queue import DecodeQueue
from egzsl_daemon.pipeline.embed import embed
from egzsl_daemon.pipeline.reuse import REFRESH_FRAMES
from egzsl_daemon.pipeline.view_cache import ViewCache
from egzsl_daemon.pipeline.vitals import Vitals

PHOTO = Image.open(files("egzsl_export") / "photos/parity/rocket.jpg").resize((640, 360))
# Each overlaps its neighbours, as the boxes of parking spaces do.
SPACES = {
    f"{row}-{column}": (0.09 * column, 0.2 * row, 0.09 * column + 0.12, 0.2 * row + 0.18)
    for row in range(4)
    for column in range(10)
}


def lot(boxes=SPACES, **options):
    return CameraSetup("a", regions={name: Region(box) for name, box in boxes.items()}, **options)


def picture(*taken, noise=3.0, time=""):
    frame = PHOTO.copy()
    ImageDraw.Draw(frame).text((8, 4), time, font_size=16)
    for name in taken:
        frame.paste("lime", tuple(np.multiply(SPACES[name], 2 * frame.size).round().astype(int)))
    levels = np.random.default_rng().normal(np.asarray(frame), noise)
    Image.fromarray(levels.clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


@pytest.fixture(scope="module")
def encoder(tiny_model):
    return ImageEncoder(ModelFolder.open(tiny_model), "cpu")


class Stream:
    def __init__(self, encoder, reuse=True):
        self.encoder, self.now = encoder, 0
        self.queue = DecodeQueue.for_encoder(encoder, Cameras(), None, reuse)

    def send(self, *frames, setup=None, patches=False, camera="a", gap=1000):
        """The regions that were encoded, for each frame."""
        for frame in frames:
            self.now += gap
            message = Message(value=frame, key=camera.encode(), timestamp=(1, self.now))
            self.queue.add([message], {"a": setup} if setup else {})
        encoded = []
        while self.queue:
            jobs, self.views, *_ = self.queue.take()
            self.x = embed(self.views, self.encoder, self.queue.cache, patches)
            encoded += [{v.region for v in self.views if v.job is j and not v.reused} for j in jobs]
        return encoded


@pytest.fixture
def stream(encoder):
    return Stream(encoder)


@pytest.mark.parametrize("gap", [40, 1000, 3_600_000])
def test_a_still_scene_is_reused_at_any_rate(stream, gap):
    frames = [picture() for _ in range(4)] + [picture("1-1"), picture("1-1"), picture()]
    counts = list(map(len, stream.send(*frames, gap=gap)))
    assert counts == [1, 0, 0, 0, 1, 0, 1]


def test_five_changed_spaces_cost_eight_encodings_and_their_neighbours_follow(stream, encoder):
    taken = {"0-1", "0-5", "1-3", "2-7", "3-4"}
    first, still = stream.send(picture(), picture(), setup=lot())
    assert (len(first), still) == (1 + len(SPACES), set())

    frame = picture(*taken)
    changed, *later = stream.send(*[frame] * 6, setup=lot())

    assert len(changed) == 8
    assert changed > {"", *taken}
    assert list(map(len, later)) == [2, 2, 2, 2, 0]
    exact = Stream(encoder, reuse=False)
    exact.send(frame, setup=lot())
    rows = [row for row, view in enumerate(exact.views) if view.region in changed.union(*later)]
    np.testing.assert_allclose(stream.x[-len(exact.x) :][rows], exact.x[rows], atol=1e-5)


def test_a_region_within_another_never_waits(stream):
    nested = {f"{name} again": box for name, box in SPACES.items()} | SPACES
    _, changed = stream.send(picture(), picture("0-1", "2-5"), setup=lot(nested))
    assert changed >= {"0-1", "0-1 again", "2-5", "2-5 again"}


def test_a_printed_clock_is_no_change_once_its_place_is_given(stream):
    frames = [picture(time=f"14:02:0{second}") for second in range(3)]
    setup = lot({"corner": (0, 0, 0.3, 0.3)})
    assert stream.send(*frames, setup=setup) == [{"", "corner"}] * 3

    setup = lot({"corner": (0, 0, 0.3, 0.3)}, clock=(0, 0, 0.13, 0.07))
    encoded = stream.send(*frames, picture("1-1"), setup=setup)
    assert encoded == [{"", "corner"}, set(), set(), {"", "corner"}]


def test_a_moved_region_starts_afresh_and_the_others_do_not(stream):
    stream.send(picture(), setup=lot())
    assert stream.send(picture(), setup=lot(SPACES | {"0-0": (0.01, 0, 0.13, 0.18)})) == [{"0-0"}]


def test_patches_are_fetched_once_a_head_needs_them(stream):
    stream.send(picture(), setup=lot({}))
    assert stream.send(picture(), picture(), setup=lot({}), patches=True) == [{""}, set()]
    assert all(view.patches for view in stream.views)
    assert stream.send(picture(), setup=lot({})) == [set()]


def test_a_blank_scene_stays_blank_while_it_is_reused(stream):
    Image.new("RGB", (64, 64)).save(file := io.BytesIO(), "PNG")
    stream.send(file.getvalue(), setup=lot({}))
    assert stream.send(file.getvalue(), setup=lot({})) == [set()]
    assert stream.views[0].featureless


def test_evolution_passes_over_reused_and_blank_views_but_counts_their_frames(stream, encoder):
    Image.new("RGB", (64, 64)).save(dark := io.BytesIO(), "PNG")
    views, rows = [], []
    for frame in (picture(), picture(), picture("1-1"), dark.getvalue()):
        stream.send(frame)
        views += stream.views
        rows.append(stream.x)
    x, none = np.vstack(rows), np.empty(0, int)
    names = TrainingSet(
        (TaughtClass("0", "free"), TaughtClass("1", "taken")), (), x[:0], none, none, 1
    )
    snapshot = SimpleNamespace(classifier=Classifier(teach(names, TextEncoder(encoder.folder))))

    batch = classify(snapshot, [view.job for view in views], views, x).for_learning("topic")

    assert ([row for row, *_ in batch.views], len(batch.frames)) == ([0, 2], 4)


def test_cameras_are_refreshed_but_not_together(stream):
    frame, refreshed = picture(), []
    for camera in "abcd":
        stream.send(frame, camera=camera)
        encoded = stream.send(*[frame] * 2 * REFRESH_FRAMES, camera=camera)
        refreshed.append(encoded.index({""}))
    assert min(refreshed) >= REFRESH_FRAMES
    assert len(set(refreshed)) == 4


def test_what_keeps_moving_between_two_regions_holds_up_no_refresh(stream):
    setup, frames = lot({name: SPACES[name] for name in ("0-0", "0-1", "3-9")}), []
    for colour in ("black", "white"):
        frame = PHOTO.copy()
        frame.paste(colour, (62, 20, 72, 40))
        frame.save(file := io.BytesIO(), "BMP")
        frames.append(file.getvalue())

    _, *encoded = stream.send(*frames * (REFRESH_FRAMES + 2), setup=setup)

    assert encoded[0] == {"", "0-0", "0-1"}
    assert any("3-9" in each for each in encoded)
    assert max(map(len, encoded)) == 3


def test_nothing_is_reused_for_an_unnamed_camera_or_if_that_is_asked(stream, encoder):
    frames, every = [picture()] * 3, [{""}] * 3
    assert stream.send(*frames, camera="") == every
    assert stream.send(*frames, setup=lot({}, reuse=False)) == every
    assert Stream(encoder, reuse=False).send(*frames, setup=lot({})) == every


def test_a_crowded_frame_waits_without_its_crops_and_fills_a_batch(stream):
    stream.queue.add([Message(value=picture(), key=b"a", timestamp=(1, 1))] * 3, {"a": lot()})
    jobs, views, *_ = stream.queue.take()
    assert len(jobs) == 1 or stream.encoder.batch_size > len(SPACES)
    assert not any(view.pixels is not None for view in views)


def test_a_full_cache_keeps_serving_its_views_until_they_are_idle(stream, monkeypatch):
    frame = picture()
    stream.send(frame, frame)
    cache = stream.queue.cache = ViewCache(most_bytes=2 * stream.queue.cache.bytes)

    def encoded(cameras):
        return "".join(camera for camera in cameras if stream.send(frame, camera=camera)[0])

    encoded("abcabc")
    assert (encoded("abc"), encoded("cba"), len(cache._views)) == ("c", "c", 2)
    monkeypatch.setattr(view_cache, "IDLE_SECONDS", 0)
    assert (encoded("ccb"), len(cache._views)) == ("cb", 2)


def test_keys_that_are_frame_ids_do_not_fill_the_cache(stream, monkeypatch):
    monkeypatch.setattr(view_cache, "MOST_ON_TRIAL", 3)
    frame = picture()
    for camera in "aabcdefg":
        stream.send(frame, camera=camera)
    assert [camera for camera, *_ in stream.queue.cache._views] == ["a", "e", "f", "g"]


def test_a_noisy_camera_whose_frames_are_reused_is_not_frozen(stream):
    vitals, frames = Vitals(), [picture() for _ in range(3)]
    for second, frame in enumerate(frames + frames[-1:] * 2):
        stream.send(frame)
        vitals.sample(stream.x[0], stream.views[0].scene, second)
    assert (vitals.changed_at, vitals.sampled_at) == (2, 4)
    assert vitals.contrast > 0.05
