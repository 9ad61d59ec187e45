"""Made-up photos that even an untrained encoder tells apart."""

import io

import numpy as np
from PIL import Image


def photo(colour, seed=0, size=(160, 120), format="JPEG", noise=12):
    """The bytes of a file: a colour, with blotches that differ by seed."""
    base = np.array(Image.new("RGB", (1, 1), colour), float)
    blotches = base + np.random.default_rng(seed).normal(0, noise, (6, 8, 3))
    picture = Image.fromarray(blotches.clip(0, 255).astype(np.uint8)).resize(size)
    return to_bytes(picture, format)


def to_bytes(picture, format="JPEG"):
    file = io.BytesIO()
    picture.save(file, format)
    return file.getvalue()


def lesson_folder(folder, colours, count=5):
    for colour in colours:
        (folder / colour).mkdir(parents=True)
        for seed in range(count):
            (folder / colour / f"{seed}.jpg").write_bytes(photo(colour, seed))
    return folder
