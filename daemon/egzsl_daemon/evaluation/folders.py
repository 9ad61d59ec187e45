"""A data set from folders of pictures, each encoded once and then found in a cache."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes, Pixels
from egzsl_daemon.choices import Device
from egzsl_daemon.encoder.cores import usable_cores
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import ModelFolder, cache_path
from egzsl_daemon.encoder.text_cache import TextCache
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.evaluation.dataset import Dataset
from egzsl_daemon.media.decode import read_pixels
from egzsl_daemon.media.files import files_under, is_picture, visible
from egzsl_daemon.text import class_key, class_name

log = logging.getLogger(__name__)

BATCH = 64

Example = tuple[Path, str]
"""A picture and the name of its class."""


def encode_files(
    paths: Iterable[Path], model: ModelFolder, device: Device = "auto"
) -> dict[Path, Floats]:
    """Leaves out, with a warning, those that cannot be read. The graph loads only on a miss."""
    store = TextCache(cache_path() / "pictures" / f"{model.manifest.fingerprint}.sqlite")
    encoder = cache(lambda: ImageEncoder(model, device))
    vectors: dict[Path, Floats] = {}

    def look_up(path: Path) -> tuple[Path, str, Pixels] | None:
        """The picture, if it has yet to be encoded."""
        try:
            key = hashlib.sha256(data := path.read_bytes()).hexdigest()
            if not (found := store.get([key])):
                return path, key, read_pixels(data, model.manifest.image_size)
            vectors[path] = found[key]
        except (OSError, BadInputError) as error:
            log.warning("Left out %s: %s", path, error)
        return None

    remaining = iter(paths)
    with ThreadPoolExecutor(usable_cores(), "decode") as decoders:
        while batch := list(islice(remaining, BATCH)):
            if misses := list(filter(None, decoders.map(look_up, batch))):
                missed, keys, pixels = zip(*misses, strict=True)
                encoded = encoder().encode(np.stack(pixels))
                store.put(dict(zip(keys, encoded, strict=True)))
                vectors.update(zip(missed, encoded, strict=True))
    return vectors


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
    track: Callable[[Sequence[Path]], Iterable[Path]] = iter,
) -> Dataset:
    """A class with test pictures alone is known by its name. `track` may show progress."""
    names: dict[str, str] = {}
    for _, name in (*train, *test):
        names.setdefault(class_key(name), name)
    index = {key: position for position, key in enumerate(names)}
    vectors = encode_files(track([path for path, _ in (*train, *test)]), model, device)

    def split(examples: Sequence[Example]) -> tuple[Floats, Indexes]:
        rows = [(vectors[p], index[class_key(name)]) for p, name in examples if p in vectors]
        if not rows:
            raise UserError(f"none of the pictures, such as {examples[0][0]}, can be read")
        x, y = zip(*rows, strict=True)
        return np.stack(x), np.array(y)

    return Dataset(model.manifest.name, tuple(names.values()), *split(train), *split(test))
