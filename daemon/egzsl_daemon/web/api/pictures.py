"""Pictures, decoded and scaled when they are asked for."""

import math

from PIL import Image
from starlette.exceptions import HTTPException

from egzsl_daemon.media.decode import open_picture, padded, read_views, within
from egzsl_daemon.messages.commands import Box
from egzsl_daemon.web.api.context import Call, Console
from egzsl_daemon.web.api.history import past_frame

SMALLEST_SIDE, LARGEST_SIDE = 32, 1600
SPARE = 1.5


def of_camera(console: Console, call: Call) -> Image.Image:
    views = console.sampler.live.follow(call.query("camera", str))
    return _scaled(call, views[0].picture if views else None)


def of_frame(console: Console, call: Call) -> Image.Image:
    view = console.sample(call.query("frame", str))
    return _scaled(call, view.picture, view.box)


def as_seen(console: Console, call: Call) -> Image.Image:
    """Scaled and padded as for the encoder."""
    view, encoder = console.sample(call.query("frame", str)), console.daemon.encoder
    if view.picture is None or encoder is None:
        raise HTTPException(404, "there is no such picture")
    size = encoder.folder.manifest.image_size
    crop = read_views(view.picture, size, [view.box] if view.box else [])[-1]
    return Image.fromarray(padded(crop, size))


def of_the_past(console: Console, call: Call) -> Image.Image:
    _, picture = past_frame(console, call)
    return _scaled(call, picture)


def of_shot(console: Console, call: Call) -> Image.Image:
    return _scaled(call, console.daemon.labels.picture(call.query("shot", str)))


def _scaled(call: Call, file: bytes | None, box: Box | None = None) -> Image.Image:
    if file is None:
        raise HTTPException(404, "there is no such picture")
    side = min(max(call.query("side", int, 320), SMALLEST_SIDE), LARGEST_SIDE)
    left, top, right, bottom = box or (0, 0, 1, 1)
    # `side` bounds the longer side, and the shorter one is seldom under half of that.
    picture = open_picture(file, math.ceil(side / 2 / min(right - left, bottom - top)))
    if box is not None:
        width, height = picture.size
        corner = math.floor(left * width), math.floor(top * height)
        picture = picture.crop((*corner, math.ceil(right * width), math.ceil(bottom * height)))
    # Scaling costs more than decoding and encoding together, and the browser scales it anyway.
    near_enough = max(picture.size) <= SPARE * side
    return picture if near_enough else within(picture, side, Image.Resampling.BILINEAR)
