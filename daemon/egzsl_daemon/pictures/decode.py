"""Image files to the picture that a person sees, and on to the encoder's pixels."""

import io
import math
import threading
import warnings
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from functools import cache

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from egzsl_daemon import limits
from egzsl_daemon.arrays import Pixels
from egzsl_daemon.errors import BadInputError

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""

FRAMING = "pad"
"""The whole picture keeps its shape, between black bars. docs/models.md says why."""
OVERSAMPLING = 2
"""A JPEG decoded at barely the encoder's size aliases, and strays four times as far."""

# Pillow knows many more, some of which it reads by starting another program.
_COMMON_FORMATS = ("JPEG", "PNG", "BMP", "GIF")
_RARER_FORMATS = ("WEBP", "TIFF", "PPM", "AVIF", "HEIF")
_WHAT_TO_SEND = "send the bytes of a JPEG, PNG, WebP, HEIF, AVIF, TIFF, BMP, PPM or GIF file"
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SHRUNK_SIDE = 2048
# A few kilobytes of PNG can unpack to a gigabyte, so memory must not grow with the decoder count.
_HUGE = 16_000_000
_one_huge_picture = threading.Lock()

# Pillow raises at twice this. Its warnings, of size and of damaged metadata, would flood the log.
Image.MAX_IMAGE_PIXELS = limits.PIXELS // 2
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_pixels(data: bytes, size: int) -> Pixels:
    """What the encoder sees of a whole image file."""
    return to_pixels(_decode(data, OVERSAMPLING * size, max), size)


def open_picture(data: bytes, at_least: int) -> Image.Image:
    """Upright, opaque RGB, fully decoded. A JPEG is scaled down while both sides allow."""
    return _decode(data, at_least, min)


def area_of(picture: Image.Image, box: Box | None) -> Box:
    """A box in pixels, from one in shares of the picture's sides."""
    left, top, right, bottom = box or (0, 0, 1, 1)
    width, height = picture.size
    return left * width, top * height, right * width, bottom * height


def to_pixels(picture: Image.Image, size: int, box: Box | None = None) -> Pixels:
    """The one framing, for shots and frames alike."""
    area = area_of(picture, box)
    width, height = _fitted(area[2] - area[0], area[3] - area[1], size)
    pixels = np.zeros((size, size, 3), np.uint8)
    x, y = (size - width) // 2, (size - height) // 2
    fitted = picture.resize((width, height), Image.Resampling.BICUBIC, area)
    pixels[y : y + height, x : x + width] = np.asarray(fitted)
    return pixels


def within(picture: Image.Image, side: int) -> Image.Image:
    """No larger than a square. Pillow's `thumbnail` can round a thin picture down to nothing."""
    size = _fitted(*picture.size, min(side, max(picture.size)))
    return picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)


def without_bars(pixels: Pixels) -> Pixels:
    """The picture inside its framing, for statistics such as contrast."""
    rows, columns = pixels.max(axis=(1, 2)) > 0, pixels.max(axis=0).max(axis=1) > 0
    y, x = (int(min(lit.argmax(), lit[::-1].argmax())) for lit in (rows, columns))
    # An odd margin leaves one more line of black after the picture than before it.
    return pixels[y : max(y + 1, len(pixels) - y - 1), x : max(x + 1, len(pixels) - x - 1)]


def shrink(data: bytes, max_bytes: int) -> bytes:
    """The file itself if it fits, else an upright JPEG that does."""
    if len(data) <= max_bytes:
        return data
    picture = open_picture(data, _SHRUNK_SIDE // 2)
    side = min(max(picture.size), _SHRUNK_SIDE)
    while side >= 1:
        picture = within(picture, side)
        file = io.BytesIO()
        picture.save(file, "JPEG", quality=92, comment=b"")
        if file.tell() <= max_bytes:
            return file.getvalue()
        side = int(0.9 * side * math.sqrt(max_bytes / file.tell()))
    raise BadInputError(f"no picture fits in {max_bytes} bytes")


def _fitted(width: float, height: float, side: int) -> tuple[int, int]:
    step = max(width, height) / side or 1
    return max(1, round(width / step)), max(1, round(height / step))


def _decode(data: bytes, at_least: int, which_side: Callable[[Iterable[int]], int]) -> Image.Image:
    try:
        file = _open(data)
        if max(file.size) > limits.SIDE:
            raise BadInputError(f"the picture has a side of more than {limits.SIDE:,} pixels")
        measured = which_side(file.size)
        width, height = (max(1, side * at_least // measured) for side in file.size)
        file.draft(None, (width, height))
        file.decodermaxblock = len(data)  # One call, so the GIL is not needed on the way.
        with _one_huge_picture if file.width * file.height > _HUGE else nullcontext():
            file.load()
            turn, picture = _turn(file), _to_rgb(file)
            if picture.width * picture.height > _HUGE:
                picture = picture.reduce(
                    max(1, min(picture.width // width, picture.height // height))
                )
                file.close()
    except BadInputError:
        raise
    except Image.DecompressionBombError as error:
        raise BadInputError(f"the picture has more than {limits.PIXELS:,} pixels") from error
    except Exception as error:  # Decoders report damage with almost any type of exception.
        raise BadInputError(f"the picture is damaged or cut short: {error}") from error
    return picture if turn is None else picture.transpose(turn)


def _open(data: bytes) -> ImageFile.ImageFile:
    """Reads only the header."""
    with suppress(UnidentifiedImageError):
        return Image.open(io.BytesIO(data), formats=_COMMON_FORMATS)
    with suppress(UnidentifiedImageError):
        return Image.open(io.BytesIO(data), formats=_rarer_formats())
    raise BadInputError(f"{_describe(data)}; {_WHAT_TO_SEND}")


@cache
def _rarer_formats() -> list[str]:
    """Loaded on demand, since most streams hold nothing but JPEGs."""
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False)
    Image.init()
    return [name for name in _RARER_FORMATS if name in Image.OPEN]


def _describe(data: bytes) -> str:
    """What something that is no image file seems to be."""
    if not data:
        return "the picture is empty"
    if data.startswith((b"\xff\xd8\xff", b"\x89PNG")):
        return "the picture's header is damaged or cut short"
    pixel_counts = (320 * 240, 640 * 360, 224 * 224, 256 * 256, 640 * 640, 800 * 600)
    if data.startswith(b"\x93NUMPY") or any(2 * len(data) % count == 0 for count in pixel_counts):
        return "the value looks like a raw pixel array, which does not state its own layout"
    if data[4:8] == b"ftyp" or data.startswith((b"\0\0\0\1g", b"\0\0\0\1@")):
        return "the value looks like video, which `egzsl-daemon publish` can cut into frames"
    # A zero byte, then a schema's id in four.
    if len(data) > 5 and data.startswith(b"\0\0") and any(data[2:5]):
        return "the value looks framed for Schema Registry (Avro, Protobuf or JSON Schema)"
    return "the value is not an image file"


def _turn(picture: Image.Image) -> Image.Transpose | None:
    try:
        return _UPRIGHT.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # A viewer shows a picture with damaged EXIF as it is stored.
        return None


def _to_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        picture = _to_eight_bits(np.asarray(picture))
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _to_eight_bits(levels: np.ndarray) -> Image.Image:
    """Sensors store 10, 12 or 14 bits in 16, so white is the least depth that holds the peak."""
    grey = np.nan_to_num(levels.astype(np.float32), copy=False, posinf=0, neginf=0)
    peak = float(grey.max())
    whites = (1,) * (levels.dtype.kind == "f") + tuple(2**bits - 1 for bits in range(8, 17, 2))
    grey *= 255 / next((white for white in whites if peak <= white), peak)
    return Image.fromarray(grey.clip(0, 255, out=grey).round(out=grey).astype(np.uint8))
