"""Image files to the picture that a person sees, and on to the encoder's pixels."""

import io
import math
import re
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from egzsl_daemon import limits
from egzsl_daemon.arrays import Pixels
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.media.budget import PixelBudget
from egzsl_daemon.media.colour import to_rgb
from egzsl_daemon.media.jpeg import strictly_ended

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""
_Side = Callable[[Iterable[int]], int]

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
# The first bytes of each format in base64, perhaps in quotes or as a data: address.
_BASE64 = re.compile(
    rb"(\xef\xbb\xbf)?\s*(b?['\"])?(data:[\w/+.;=-]*base64,|[/_]9j[/_]|iVBOR|R0lGO|UklGR|Qk|SUkq|TU0A"
    rb"|UD[U-Y]|AAAA..Z0eX)[\w+/=\s\\'\"-]*"
)
_SHRUNK_SIDE = 2048
_HUGE, _MOST_KEPT = 16_000_000, 64_000_000
"""Past the first, a picture loses the pixels that it can spare. It never keeps over the second."""
# A few kilobytes of PNG can unpack to a gigabyte.
_budget = PixelBudget(limits.PIXELS)
# Freed blocks this large go back to the system. glibc would keep smaller ones, in every thread.
Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]

# Pillow raises at twice this. Its warnings, of size and of damaged metadata, would flood the log.
Image.MAX_IMAGE_PIXELS = limits.PIXELS // 2
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_pixels(data: bytes, size: int) -> Pixels:
    """What the encoder sees of a whole image file."""
    return padded(read_views(data, size)[0], size)


def read_views(data: bytes, size: int, boxes: Sequence[Box] = ()) -> list[Image.Image]:
    """The whole picture and then each box, scaled to fit a square."""
    with decoded_for(data, size, boxes) as picture:
        return [scaled(picture, size, box) for box in (None, *boxes)]


@contextmanager
def decoded_for(data: bytes, size: int, boxes: Sequence[Box]) -> Iterator[Image.Image]:
    """The whole picture, with enough pixels to scale it and each box to `size`."""
    smallest = min((min(x2 - x1, y2 - y1) for x1, y1, x2, y2 in boxes), default=1)
    at_least = math.ceil(OVERSAMPLING * size / smallest)
    with _decoded(data, at_least, min if boxes else max) as picture, closing(picture):
        yield picture


def open_picture(data: bytes, at_least: int) -> Image.Image:
    """Upright, opaque RGB, fully decoded. A JPEG is scaled down while both sides allow."""
    with _decoded(data, at_least, min) as picture:
        return picture


def area_of(picture: Image.Image, box: Box | None) -> Box:
    """A box in pixels, from one in shares of the picture's sides."""
    left, top, right, bottom = box or (0, 0, 1, 1)
    width, height = picture.size
    return left * width, top * height, right * width, bottom * height


def to_pixels(picture: Image.Image, size: int, box: Box | None = None) -> Pixels:
    """The one framing, for shots and frames alike."""
    return padded(scaled(picture, size, box), size)


def padded(picture: Image.Image, size: int) -> Pixels:
    pixels = np.zeros((size, size, 3), np.uint8)
    x, y = (size - picture.width) // 2, (size - picture.height) // 2
    pixels[y : y + picture.height, x : x + picture.width] = np.asarray(picture)
    return pixels


def within(
    picture: Image.Image, side: int, how: Image.Resampling = Image.Resampling.LANCZOS
) -> Image.Image:
    """No larger than a square. Pillow's `thumbnail` can round a thin picture down to nothing."""
    size = _fitted(*picture.size, min(side, max(picture.size)))
    return picture.resize(size, how, reducing_gap=2)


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


def scaled(picture: Image.Image, side: int, box: Box | None) -> Image.Image:
    area = area_of(picture, box)
    size = _fitted(area[2] - area[0], area[3] - area[1], side)
    return picture.resize(size, Image.Resampling.BICUBIC, area)


@contextmanager
def _decoded(data: bytes, at_least: int, which_side: _Side) -> Iterator[Image.Image]:
    """The picture counts against the budget until the block ends."""
    with ExitStack() as held:
        try:
            picture = _load(data, at_least, which_side, held)
        except Exception as error:  # Decoders report damage with almost any type of exception.
            # Whoever keeps the error would keep the pixels too, through its traceback.
            traceback.clear_frames(error.__traceback__)
            raise _explained(error) from error
        yield picture


def _explained(error: Exception) -> BadInputError:
    if isinstance(error, Image.DecompressionBombError):
        return BadInputError(f"the picture has more than {limits.PIXELS:,} pixels")
    damage = "" if isinstance(error, BadInputError) else "the picture is damaged or cut short: "
    return BadInputError(f"{damage}{error}")


def _pixels_to_decode(file: ImageFile.ImageFile) -> int:
    """A JPEG that is scaled down may still need room for all of its coefficients."""
    tags = getattr(file, "tag_v2", {})
    tile = int(tags.get(ExifTags.Base.TileWidth, 0)) * int(tags.get(ExifTags.Base.TileLength, 0))
    if tile > limits.PIXELS:  # A TIFF's tile is decoded whole, however small its picture.
        raise Image.DecompressionBombError
    return max(file.width * file.height, tile)


def _load(data: bytes, at_least: int, which_side: _Side, held: ExitStack) -> Image.Image:
    file = _open(strictly_ended(data))
    if max(file.size) > limits.SIDE:
        raise BadInputError(f"the picture has a side of more than {limits.SIDE:,} pixels")
    held.enter_context(_budget.share(_pixels_to_decode(file)))
    measured = which_side(file.size)
    width, height = (max(1, side * at_least // measured) for side in file.size)
    file.draft(None, (width, height))
    file.decodermaxblock = 2 * len(data)  # One call, so the GIL is not needed on the way.
    file.load()
    pixels = file.width * file.height
    spare = min(file.width // width, file.height // height) if pixels > _HUGE else 1
    picture = to_rgb(file, max(spare, math.ceil(math.sqrt(pixels / _MOST_KEPT))))
    turn = _turn(file)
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
    if _BASE64.fullmatch(data[:256]):
        return 'the value looks like base64 text, which goes in JSON as {"image": "..."}'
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
