"""Made-up fixed cameras: things from photos on a textured floor, for the real weights."""

from functools import cache
from importlib.resources import files

import numpy as np
from PIL import Image, ImageEnhance

from support.pictures import to_bytes

PHOTOS = {
    "grass": "calibration/grass.jpg",
    "brick": "calibration/brick.jpg",
    "coffee": "calibration/coffee.jpg",
    "astronaut": "calibration/astronaut.jpg",
    "cat": "parity/chelsea.jpg",
    "rocket": "parity/rocket.jpg",
}
SIZE, THING = 224, 96


@cache
def _photo(name, size):
    path = files("egzsl_export") / "photos" / PHOTOS[name]
    return Image.open(path).convert("RGB").resize((size, size))


def frame(floor, thing=None, seed=0, at=None):
    """The bytes of a JPEG. The light, and the place of the thing, differ by seed."""
    random, picture = np.random.default_rng(seed), _photo(floor, SIZE).copy()
    if thing:
        picture.paste(_photo(thing, THING), at or tuple(random.integers(0, SIZE - THING, 2)))
    return to_bytes(ImageEnhance.Brightness(picture).enhance(random.uniform(0.8, 1.1)))
