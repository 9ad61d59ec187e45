import io
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image

from egzsl_daemon.media.decode import decoded_for
from egzsl_daemon.media.scene import Scene, shows_nothing

WIDTH, HEIGHT = 1280, 720
PHOTO = Image.open(files("egzsl_export") / "photos/parity/rocket.jpg").resize((WIDTH, HEIGHT))
VIEW = np.asarray(PHOTO, np.float32) * 0.7
PLACES = [(0, 0), (301, 97), (643, 362), (907, 555), (WIDTH, HEIGHT)]


def scene(view, quality=85, size=224, box=None):
    file = io.BytesIO()
    Image.fromarray(view.clip(0, 255).round().astype(np.uint8)).save(file, "JPEG", quality=quality)
    with decoded_for(file.getvalue(), size, [box] if box else []) as picture:
        return Scene.of(picture, box)


def with_patch(place, width, height, change):
    left, top = min(place[0], WIDTH - width), min(place[1], HEIGHT - height)
    view = VIEW.copy()
    view[top : top + height, left : left + width] += change
    return view


@pytest.mark.parametrize("box", [None, (0.4, 0.4, 0.43, 0.46), (0, 0.5, 1, 0.51)])
@pytest.mark.parametrize("size", [224, 64, 384])
def test_sensor_and_jpeg_noise_are_no_change(size, box):
    noises = np.random.default_rng(0).normal(0, 8, (2, *VIEW.shape))
    before, after = scene(VIEW + noises[0], 90, size, box), scene(VIEW + noises[1], 60, size, box)
    assert not after.differs_from(before)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("width", "height", "change"),
    [(30, 30, 28), (30, 30, (45, -23, 0)), (150, 6, 60), (8, 115, 60)],
    ids=["faint", "as bright as before", "lying", "standing"],
)
def test_an_object_of_a_thousandth_of_the_picture_is_seen(place, width, height, change):
    assert width * height <= WIDTH * HEIGHT / 1000
    assert scene(with_patch(place, width, height, change)).differs_from(scene(VIEW))


@pytest.mark.parametrize("place", PLACES)
def test_a_small_lamp_is_seen_going_on_and_off(place):
    off, on = scene(VIEW), scene(with_patch(place, 10, 10, (220, 160, 0)))
    assert on.differs_from(off)
    assert off.differs_from(on)


@pytest.mark.parametrize(
    ("width", "height", "noticed_by"), [(WIDTH, HEIGHT, 5), (250, 250, 9), (30, 30, 20)]
)
def test_a_slow_change_adds_up(width, height, noticed_by):
    def after(levels):
        return scene(with_patch((400, 200), width, height, levels))

    assert not after(noticed_by).differs_from(after(noticed_by - 1))
    assert after(noticed_by).differs_from(after(0))


@pytest.mark.parametrize(
    ("level", "lamp", "expected"),
    [(0, 0, True), (128, 0, True), (255, 0, True), (5, 20, True), (5, 200, False), (90, 30, False)],
)
def test_a_flat_or_dark_picture_shows_nothing_but_a_lamp_or_a_faint_mark_does(
    level, lamp, expected
):
    levels = np.random.default_rng(0).normal(level, 4, (126, 224, 3))
    levels[60:66, 100:106] += lamp
    assert shows_nothing(Image.fromarray(levels.clip(0, 255).astype(np.uint8))) == expected
