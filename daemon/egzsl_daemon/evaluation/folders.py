"""A data set from folders of pictures, each encoded once and then found in a cache."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.encoder.image import Device, ImageEncoder
from egzsl_daemon.encoder.models import ModelFolder, cache_path
from egzsl_daemon.encoder.text_cache import TextCache
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.evaluation.dataset import Dataset
from egzsl_daemon.pictures.decode import read_pixels
from egzsl_daemon.pictures.files import files_under, is_picture, visible
from egzsl_daemon.text import class_key, class_name

log = logging.getLogger(__name__)

Example = tuple[Path, str]
"""A picture and the name of its class."""


def cached_encoder(model: ModelFolder, device: Device) -> Callable[[bytes], Floats]:
    """From an image file's bytes to its embedding. The graph loads only on a miss."""
    store = TextCache(cache_path() / "pictures" / f"{model.manifest.fingerprint}.sqlite")
    encoder = cache(lambda: ImageEncoder(model, device))

    def encode(data: bytes) -> Floats:
        key = hashlib.sha256(data).hexdigest()
        if not (found := store.get([key])):
            pixels = read_pixels(data, model.manifest.image_size)
            found[key] = encoder().encode(pixels[None])[0]
            store.put(found)
        return found[key]

    return encode


def list_examples(folder: Path) -> list[Example]:
    examples = [
        (path, class_name(entry.name))
        for entry in filter(Path.is_dir, visible(folder) if folder.is_dir() else [])
        for path in filter(is_picture, files_under(entry))
    ]
    if not examples:
        raise UserError(f"{folder} must hold a folder of pictures for each class")
    return examples


def encode_dataset(
    train: Sequence[Example],
    test: Sequence[Example],
    model: ModelFolder,
    device: Device = "auto",
    track: Callable[[Sequence[Example]], Iterable[Example]] = iter,
) -> Dataset:
    """A class with test pictures alone is known by its name. `track` may show progress."""
    names: dict[str, str] = {}
    for _, name in (*train, *test):
        names.setdefault(class_key(name), name)
    index = {key: position for position, key in enumerate(names)}
    encode = cached_encoder(model, device)

    def split(examples: Sequence[Example]) -> tuple[Floats, Indexes]:
        x, y = [], []
        for path, name in track(examples):
            try:
                x.append(encode(path.read_bytes()))
                y.append(index[class_key(name)])
            except (OSError, BadInputError) as error:
                log.warning("Left out %s: %s", path, error)
        if not x:
            raise UserError(f"none of the pictures, such as {examples[0][0]}, can be read")
        return np.stack(x), np.array(y)

    return Dataset(model.manifest.name, tuple(names.values()), *split(train), *split(test))
