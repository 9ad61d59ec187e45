"""The photos that ship with the exporter. photos/CREDITS.md says where they come from."""

from importlib.resources import files

import numpy as np
from PIL import Image

from egzsl_daemon.arrays import Pixels
from egzsl_daemon.pictures.decode import open_picture, to_pixels


def parity_pixels(size: int) -> Pixels:
    """Photos that calibration never sees: each whole, and then its middle."""
    photos = _photos("parity")
    boxes = (None, (0.2, 0.1, 0.8, 0.7))
    return np.stack([to_pixels(photo, size, box) for box in boxes for photo in photos])


def _photos(purpose: str) -> list[Image.Image]:
    folder = files("egzsl_export") / "photos" / purpose
    return [
        open_picture(file.read_bytes(), at_least=1024)
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
    ]
