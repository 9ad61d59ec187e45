"""The photos that ship with the exporter. photos/CREDITS.md says where they come from."""

from importlib.resources import files

import numpy as np
from PIL import Image

from egzsl_daemon.arrays import Pixels
from egzsl_daemon.media.decode import Box, open_picture, to_pixels

SHAPES = {"4:3": 4 / 3, "16:9": 16 / 9}
"""Those of cameras, the one with the thinnest bars first."""


def parity_pixels(size: int) -> Pixels:
    """Photos that calibration never sees, whole and their middles: each square, then in SHAPES."""
    return np.stack(
        [
            to_pixels(photo, size, _cut(photo, box, shape))
            for box in ((0, 0, 1, 1), (0.2, 0.1, 0.8, 0.7))
            for photo in _photos("parity")
            for shape in (1, *SHAPES.values())
        ]
    )


def calibration_pixels(size: int, count: int, shape: float | None = None) -> Pixels:
    """Seeded crops of other photos, from whole to tiny, since cameras see more than ten scenes."""
    photos = _photos("calibration")
    random = np.random.default_rng(0)
    pictures = []
    for index in range(count):
        width, height = random.uniform(0.3, 1, 2) if index >= len(photos) else (1, 1)
        left, top = random.uniform(0, 1 - width), random.uniform(0, 1 - height)
        box = (left, top, left + width, top + height)
        photo = photos[index % len(photos)]
        crop = photo if (index + 1) % 7 else photo.reduce(8)
        colours = random.permutation(3) if index >= 2 * len(photos) else np.arange(3)
        pictures.append(
            to_pixels(crop, size, _cut(crop, box, shape) if shape else box)[..., colours]
        )
    return np.stack(pictures)


def _cut(photo: Image.Image, box: Box, wanted: float) -> Box:
    left, top, right, bottom = box
    shape = (right - left) * photo.width / ((bottom - top) * photo.height)
    across, down = min(1, wanted / shape), min(1, shape / wanted)
    return left, top, left + (right - left) * across, top + (bottom - top) * down


def _photos(purpose: str) -> list[Image.Image]:
    folder = files("egzsl_export") / "photos" / purpose
    return [
        open_picture(file.read_bytes(), at_least=1024)
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
    ]
