import io

import pytest
from PIL import Image, PngImagePlugin

from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.messages.labels import Label
from egzsl_daemon.training.entries import Entry
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.label_store import LabelStore
from egzsl_daemon.training.shots import Shots, kept_picture
from support.pictures import photo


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
