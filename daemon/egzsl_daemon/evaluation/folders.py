"""A data set from folders of pictures."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.choices import Device
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import ModelFolder
from egzsl_daemon.errors import UserError
from egzsl_daemon.evaluation.dataset import Dataset
from egzsl_daemon.evaluation.picture_cache import cached_features
from egzsl_daemon.media.decode import padded
from egzsl_daemon.media.files import files_under, is_picture, visible
from egzsl_daemon.text import class_key, class_name

Example = tuple[Path, str]
"""A picture and the name of its class."""


def encode_files(
    paths: Iterable[Path], model: ModelFolder, device: Device = "auto"
) -> dict[Path, Floats]:
    def embeddings(encoder: ImageEncoder, pictures: Sequence[Image.Image]) -> Iterable[bytes]:
        pixels = np.stack([padded(picture, model.manifest.image_size) for picture in pictures])
        return (row.tobytes() for row in encoder.encode(pixels))

    found = cached_features(paths, model, device, "pictures", embeddings)
    return {path: np.frombuffer(row, np.float32) for path, row in found.items()}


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
