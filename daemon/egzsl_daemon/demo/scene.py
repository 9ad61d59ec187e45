"""Rendered cameras over a packing table and a belt. Run it with a folder to write frames there."""

import io
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT = 640, 480
SPRITE = 600  # drawn large and scaled down, which smooths the edges
BELT_THING, BELT_SPEED, BELT_GAP_SECONDS = 130, 80, 2

Draw = ImageDraw.ImageDraw


def _box(draw: Draw) -> None:
    draw.polygon([(70, 220), (390, 250), (390, 550), (70, 500)], "#c4925a")
    draw.polygon([(390, 250), (540, 170), (540, 440), (390, 550)], "#9c6f3e")
    draw.polygon([(70, 220), (240, 140), (540, 170), (390, 250)], "#dcb07a")
    draw.polygon([(205, 233), (365, 152), (410, 157), (255, 237)], "#ead3a8")
    draw.polygon([(205, 233), (255, 237), (255, 330), (205, 324)], "#dbbf8f")
    draw.polygon([(280, 420), (365, 431), (365, 505), (280, 492)], "white")
    for x in range(288, 360, 7):
        draw.line([(x, 440), (x, 482)], "black", 2 + x % 3)


def _cone(draw: Draw) -> None:
    draw.polygon([(90, 520), (170, 470), (430, 470), (510, 520), (490, 555), (110, 555)], "#d9480f")
    for top, bottom, colour in ((50, 510, "#f76707"), (170, 240, "white"), (320, 390, "white")):
        near, far = (18 + (y - 50) * 0.26 for y in (top, bottom))
        corners = [(300 - near, top), (300 + near, top), (300 + far, bottom), (300 - far, bottom)]
        draw.polygon(corners, colour)


def _ball(draw: Draw) -> None:
    for step in range(60):
        radius, light = 210 * (1 - step / 60), (step / 60) ** 3
        colour = (min(255, 150 + 3 * step), int(15 + 200 * light), int(20 + 190 * light))
        draw.circle((300 - step, 340 - 1.4 * step), radius, colour)


def _sprocket(draw: Draw) -> None:
    angles = [(index * math.tau / 56, 235 if index % 4 < 2 else 185) for index in range(56)]
    for shift, colour in ((16, "#1b4a52"), (0, "#2f9aa8")):
        teeth = [(300 + r * math.cos(a), 305 + shift + r * math.sin(a)) for a, r in angles]
        draw.polygon(teeth, colour)
    draw.circle((300, 305), 45, (0, 0, 0, 0), "#1b4a52", 8)
    for index in range(5):
        angle = index * math.tau / 5
        centre = (300 + 115 * math.cos(angle), 305 + 115 * math.sin(angle))
        draw.circle(centre, 30, (0, 0, 0, 0), "#1b4a52", 6)


KNOWN_BY_NAME = ("cardboard box", "traffic cone", "red ball")
UNKNOWN_THING = "sprocket"
_DRAWINGS = dict(zip((*KNOWN_BY_NAME, UNKNOWN_THING), (_box, _cone, _ball, _sprocket), strict=True))


def render(
    thing: str, random: np.random.Generator, frame: tuple[int, int] = (WIDTH, HEIGHT)
) -> bytes:
    """A JPEG of one thing, in a new place and a new light each time."""
    size = int(random.uniform(320, 400))
    sprite = _sprite(thing, size, random.uniform(-8, 8))
    left = int(random.uniform(70, WIDTH - size - 70))
    top = int(random.uniform(30, HEIGHT - size - 20))
    picture = _table()
    _put(sprite, picture, left, top)
    return _photo(picture, random, frame)


def render_belt(things: Sequence[str], second: int, random: np.random.Generator) -> bytes:
    """A JPEG of a conveyor belt, which brings the things in one after another from the left."""
    picture = _table()
    for place, thing in enumerate(things):
        left = BELT_SPEED * (second - BELT_GAP_SECONDS * place) - BELT_THING
        _put(_sprite(thing, BELT_THING), picture, left, 120 + 110 * (place % 2))
    return _photo(picture, random, picture.size)


def belt_seconds(things: Sequence[str]) -> int:
    """Until the belt is empty again, and the last track has ended."""
    return (WIDTH + BELT_THING) // BELT_SPEED + BELT_GAP_SECONDS * len(things) + 2


def _sprite(thing: str, size: int, degrees: float = 0) -> Image.Image:
    sprite = Image.new("RGBA", (SPRITE, SPRITE))
    _DRAWINGS[thing](ImageDraw.Draw(sprite))
    return sprite.rotate(degrees, Image.Resampling.BICUBIC).resize((size, size))


def _table() -> Image.Image:
    shades = np.linspace((205, 208, 212), (150, 153, 158), HEIGHT)[:, None].repeat(WIDTH, axis=1)
    return Image.fromarray(shades.astype(np.uint8))


def _put(sprite: Image.Image, picture: Image.Image, left: int, top: int) -> None:
    blur = ImageFilter.GaussianBlur(sprite.width / 40)
    shadow = sprite.getchannel("A").filter(blur).point(lambda a: a // 2)
    picture.paste("black", (left + sprite.width // 26, top + sprite.width // 30), shadow)
    picture.paste(sprite, (left, top), sprite)


def _photo(picture: Image.Image, random: np.random.Generator, frame: tuple[int, int]) -> bytes:
    noise = random.normal(0, 3, (frame[1], frame[0], 1))
    lit = np.asarray(picture.resize(frame)) * random.uniform(0.9, 1.1) + noise
    file = io.BytesIO()
    Image.fromarray(lit.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=85)
    return file.getvalue()


def write_frames(folder: Path, frames_each: int = 20) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    things = [thing for thing in _DRAWINGS for _ in range(frames_each)]
    for number, thing in enumerate(things):
        (folder / f"{number:04}.jpg").write_bytes(render(thing, random))


if __name__ == "__main__":
    write_frames(Path(sys.argv[1]))
    print(",".join(KNOWN_BY_NAME))
