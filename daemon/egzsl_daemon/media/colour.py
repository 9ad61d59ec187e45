"""A decoded picture of any mode, as opaque RGB."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

from egzsl_daemon.arrays import Floats

# A conversion makes several copies, so a large picture is converted in bands of about this size.
_BAND_PIXELS = 1_000_000


def to_rgb(picture: Image.Image, factor: int = 1) -> Image.Image:
    """Each side is divided by `factor`. It may return the picture itself."""
    if picture.mode == "RGB" and not picture.has_transparency_data:
        return picture.reduce(factor) if factor > 1 else picture
    rows = factor * math.ceil(_BAND_PIXELS / picture.width / factor)
    white = _white_level(picture, rows) if picture.mode.startswith(("I", "F")) else None
    result = Image.new("RGB", (-(-picture.width // factor), -(-picture.height // factor)))
    for index, band in enumerate(_bands(picture, rows)):
        result.paste(_opaque(band, white).reduce(factor), (0, index * rows // factor))
    return result


def _bands(picture: Image.Image, rows: int) -> Iterator[Image.Image]:
    for top in range(0, picture.height, rows):
        yield picture.crop((0, top, picture.width, min(top + rows, picture.height)))


def _opaque(band: Image.Image, white: float | None) -> Image.Image:
    if white is not None:
        grey = _levels(band) * (255 / white)
        band = Image.fromarray(grey.clip(0, 255).round().astype(np.uint8))
    if band.has_transparency_data:
        band = Image.alpha_composite(Image.new("RGBA", band.size, "white"), band.convert("RGBA"))
    return band.convert("RGB")


def _white_level(picture: Image.Image, rows: int) -> float:
    """Sensors store 10, 12 or 14 bits in 16, so white is the least depth that holds the peak."""
    peak = max(float(_levels(band).max()) for band in _bands(picture, rows))
    whites = (1,) * (picture.mode == "F") + tuple(2**bits - 1 for bits in range(8, 17, 2))
    return next((white for white in whites if peak <= white), peak)


def _levels(band: Image.Image) -> Floats:
    return np.nan_to_num(np.array(band, np.float32), copy=False, posinf=0, neginf=0)
