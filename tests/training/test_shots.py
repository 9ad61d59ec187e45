import io

import pytest
from PIL import Image, ImageFilter, PngImagePlugin

from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.messages.labels import Label
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.validation import validate
from egzsl_daemon.training.entries import Entry
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.label_store import LabelStore
from egzsl_daemon.training.shots import Shots, kept_picture
from support.fixed_camera import frame
from support.pictures import photo, to_bytes


@pytest.fixture
def store():
    return LabelStore(None)


@pytest.fixture
def shots(store, tiny_model):
    model = resolve_model(str(tiny_model))
    return Shots(store, model, ImageEncoder(model))


def test_a_stored_picture_that_has_gone_bad_is_left_out(shots, store):
    good, bad = (shots.admit(Label("a", photo("red", seed)), {}) for seed in range(2))
    store.add_shot(bad.shot, b"rotten", None)
    label_state = LabelState(Entry(("t", 0, n), n, record) for n, record in enumerate((good, bad)))

    assert shots.training_set(label_state).shot_ids == (good.shot,)


@pytest.mark.parametrize("box", [None, (0, 0, 0.5, 0.5)])
def test_a_long_comment_neither_stops_a_shot_nor_is_kept(box):
    notes, file = PngImagePlugin.PngInfo(), io.BytesIO()
    notes.add_text("comment", "private" * 50_000)
    Image.new("RGB", (64, 64), "red").save(file, "PNG", pnginfo=notes)

    kept = kept_picture(file.getvalue(), box)

    assert Image.open(io.BytesIO(kept)).size == ((32, 32) if box else (64, 64))
    assert b"private" not in kept


def test_only_a_cameras_shot_has_patches_and_they_are_erased_with_it(shots, store):
    labels = [Label("a", photo("red"), camera="gate", taken=5000), Label("a", photo("blue"))]
    records = [shots.admit(label, {}) for label in labels]
    label_state = LabelState(Entry(("t", 0, n), n, record) for n, record in enumerate(records))

    placed, loose = shots.training_set(label_state).views

    assert (placed.camera, placed.taken_at, loose) == ("gate/", 5, None)
    assert placed.patches.tokens().shape == (16, 128)
    store.erase_shot(records[0].shot)
    assert store.patched == {}


def test_a_tiny_or_blurred_shot_is_set_aside(real_model):
    model, store = resolve_model(str(real_model)), LabelStore(None)
    shots, cup = Shots(store, model, ImageEncoder(model)), Image.open(io.BytesIO(frame("coffee")))
    sharp = [frame("coffee", seed=seed) for seed in range(4)]
    poor = [to_bytes(cup.resize((8, 8))), to_bytes(cup.filter(ImageFilter.GaussianBlur(25)))]
    records = [shots.admit(Label("cup", picture), {}) for picture in sharp + poor]
    label_state = LabelState(Entry(("t", 0, n), n, record) for n, record in enumerate(records))

    report = validate(teach(shots.training_set(label_state), TextEncoder(model)))

    assert report.poor == tuple(record.shot for record in records[4:])
    assert "too blurred or small" in report.advice[0]
