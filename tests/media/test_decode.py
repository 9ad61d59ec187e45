import base64
import io
import struct
import zlib
from importlib.resources import files

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from egzsl_daemon import limits
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.media.decode import (
    open_picture,
    read_pixels,
    shrink,
    to_pixels,
    within,
)

PHOTO = Image.open(files("egzsl_export") / "photos/parity/chelsea.jpg").resize((180, 120))
pillow_heif.register_heif_opener()


def saved(picture, kind="JPEG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def distance(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


def oriented(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif.tobytes()


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *((kind, "RGB") for kind in ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "PPM"]),
        *[("JPEG", "CMYK"), ("JPEG", "L"), ("GIF", "P"), ("PNG", "LA"), ("TIFF", "CMYK")],
    ],
)
def test_ordinary_files_are_read(kind, mode):
    original = PHOTO.convert(mode)
    picture = open_picture(saved(original, kind), 224)
    assert picture.mode == "RGB"
    assert distance(picture, original.convert("RGB")) < 5


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(kind, orientation):
    upright = np.asarray(PHOTO)
    stored = {
        1: upright,
        2: upright[:, ::-1],
        3: upright[::-1, ::-1],
        4: upright[::-1],
        5: upright.swapaxes(0, 1),
        6: np.rot90(upright),
        7: upright[::-1, ::-1].swapaxes(0, 1),
        8: np.rot90(upright, -1),
    }[orientation]
    quick = {"HEIF": {"enc_params": {"preset": "ultrafast"}}, "AVIF": {"speed": 10}}.get(kind, {})
    data = saved(Image.fromarray(stored), kind, exif=oriented(orientation), **quick)
    assert distance(open_picture(data, 224), PHOTO) < 5


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("exif", [b"junk", b"II*\0\xff\xff\xff\x7f", oriented(6)[6:20]])
def test_damaged_exif_is_ignored(kind, exif):
    assert distance(open_picture(saved(PHOTO, kind, exif=b"Exif\0\0" + exif), 224), PHOTO) < 5


@pytest.mark.parametrize(
    ("kind", "dtype", "white"),
    [
        ("PNG", np.uint16, 65535),
        ("PNG", np.uint16, 4095),
        ("PPM", np.uint16, 65535),
        ("TIFF", np.int32, 65535),
        ("TIFF", np.float32, 1),
    ],
)
def test_deep_pictures_keep_their_greys(kind, dtype, white):
    grey = PHOTO.convert("L")
    deep = Image.fromarray((np.asarray(grey) / 255 * white).astype(dtype))
    assert distance(open_picture(saved(deep, kind), 224), grey.convert("RGB")) < 1


def test_what_is_transparent_shows_white():
    hidden = PHOTO.resize((32, 32)).convert("RGBA")
    hidden.putalpha(0)
    keyed = saved(Image.new("P", (8, 8), 0), "GIF", transparency=0)
    for data in (saved(hidden, "PNG"), keyed):
        assert (read_pixels(data, 16) == 255).all()


def test_a_large_jpeg_is_decoded_small_and_looks_the_same():
    data = saved(PHOTO.resize((1920, 1080)))
    assert open_picture(data, 224).size == (480, 270)
    full = to_pixels(Image.open(io.BytesIO(data)), 224)
    assert distance(read_pixels(data, 224), full) < 0.5


def test_the_edges_of_a_wide_frame_are_seen():
    wide = Image.new("RGB", (1600, 900))
    wide.paste("red", (0, 0, 100, 900))
    wide.paste("blue", (1500, 0, 1600, 900))
    pixels = to_pixels(wide, 224)
    assert (pixels[49:175, 0] == (255, 0, 0)).all()
    assert (pixels[49:175, -1] == (0, 0, 255)).all()


@pytest.mark.parametrize("size", [(640, 360), (348, 464), (333, 100), (32, 32), (50, 77)])
def test_the_framing_is_open_clips_longest(size):
    import open_clip

    picture = PHOTO.resize(size)
    preprocess = open_clip.image_transform(224, False, (0,) * 3, (1,) * 3, resize_mode="longest")
    assert distance(to_pixels(picture, 224), preprocess(picture).permute(1, 2, 0) * 255) < 1e-3


def test_a_region_is_framed_like_a_picture_of_it():
    region = to_pixels(PHOTO, 64, (0.5, 0.25, 1, 0.75))
    assert distance(region, to_pixels(PHOTO.crop((90, 30, 180, 90)), 64)) < 0.5


@pytest.mark.parametrize("size", [(1, 1), (5000, 1), (1, 5000)])
def test_any_shape_gives_pixels(size):
    picture = open_picture(saved(Image.new("RGB", size, "white")), 224)
    assert to_pixels(picture, 32, (0.5, 0.5, 0.5001, 0.5001)).max() == 255


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"hello", "not an image"),
        (b"\0\0\0\0\x07\x14avro", "Schema Registry"),
        (b"\0\0\x01\x86\xa1" + saved(PHOTO), "Schema Registry"),
        (bytes(640 * 480 * 3), "raw pixel array"),
        (b"\x50" * (1920 * 1080 * 3 // 2), "raw pixel array"),
        (b"\x93NUMPY\x01\0", "raw pixel array"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0isommp42", "video"),
        (saved(PHOTO, "EPS"), "not an image"),  # Pillow would start Ghostscript.
        *(
            (base64.b64encode(saved(PHOTO, kind)), "base64 text")
            for kind in ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF"]
        ),
        (b'"data:image/jpeg;base64,' + base64.encodebytes(saved(PHOTO)) + b'"', "base64 text"),
        (saved(PHOTO)[:20], "cut short"),
        *((saved(PHOTO, kind)[:-900], "cut short") for kind in ["JPEG", "PNG", "WEBP", "BMP"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_says_what_the_value_is(data, reason):
    with pytest.raises(BadInputError, match=reason):
        read_pixels(data, 224)


JPEGS = {
    "baseline": saved(PHOTO),
    "optimised": saved(PHOTO, optimize=True, quality=98),
    "grey": saved(PHOTO.convert("L")),
    "CMYK": saved(PHOTO.convert("CMYK")),
    "restarts": saved(PHOTO, restart_marker_rows=1),
    "progressive": saved(PHOTO, progressive=True),
    "with a thumbnail": saved(PHOTO, comment=saved(PHOTO.resize((8, 8)))),
}
END = b"\xff\xd9"


@pytest.mark.parametrize("kind", JPEGS)
@pytest.mark.parametrize("ending", [b"", b"\xff", END + bytes(100), END + b"\r\n--frame"])
def test_a_whole_jpeg_is_read_however_it_ends(kind, ending):
    whole = np.asarray(Image.open(io.BytesIO(JPEGS[kind])).convert("RGB"))
    assert distance(open_picture(JPEGS[kind][:-2] + ending, 224), whole) == 0


@pytest.mark.parametrize("kind", JPEGS)
@pytest.mark.parametrize("share", [0.1, 0.3, 0.6])
@pytest.mark.parametrize("ending", [b"", END, END + bytes(5000)])
def test_a_jpeg_that_is_cut_short_is_refused_however_it_ends(kind, share, ending):
    with pytest.raises(BadInputError, match="cut short"):
        read_pixels(JPEGS[kind][: int(share * len(JPEGS[kind]))] + ending, 224)


def test_too_many_pixels_are_refused_from_the_header():
    data = bytearray(saved(PHOTO, "PNG"))
    data[16:24] = struct.pack(">II", 10_000, limits.PIXELS // 10_000 + 1)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(BadInputError, match="more than 120,000,000 pixels"):
        open_picture(bytes(data), 224)


SMALL_FILES = [saved(PHOTO.resize((24, 16)), kind) for kind in ["JPEG", "PNG", "WEBP", "GIF"]]


@settings(deadline=None, derandomize=True)
@given(st.sampled_from(SMALL_FILES), st.integers(0, 2000), st.binary(min_size=1, max_size=3))
def test_damage_gives_pixels_or_a_refusal(data, place, junk):
    place %= len(data)
    try:
        pixels = read_pixels(data[:place] + junk + data[place + len(junk) :], 16)
    except BadInputError:
        return
    assert pixels.shape == (16, 16, 3)


@pytest.mark.parametrize(
    ("size", "expected"), [((9000, 1), (100, 1)), ((1, 9000), (1, 100)), ((40, 30), (40, 30))]
)
def test_a_picture_is_reduced_to_a_side_but_never_to_nothing(size, expected):
    assert within(Image.new("RGB", size), 100).size == expected


def test_shrinking_keeps_what_fits_and_turns_the_rest_upright():
    data = saved(PHOTO.resize((3000, 2000)).rotate(90, expand=True), exif=oriented(6), quality=98)
    assert shrink(data, len(data)) is data
    for limit in (200_000, 5_000):
        small = shrink(data, limit)
        assert len(small) <= limit
        assert distance(open_picture(small, 224).resize(PHOTO.size), PHOTO) < 5
    with pytest.raises(BadInputError, match="fits"):
        shrink(data, 100)
