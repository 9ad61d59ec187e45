"""Features of picture files, each computed once and then found by the file's content."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from pathlib import Path

from PIL import Image

from egzsl_daemon.choices import Device
from egzsl_daemon.encoder.cores import usable_cores
from egzsl_daemon.encoder.disk_cache import DiskCache
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import ModelFolder, cache_path
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.media.decode import read_views

log = logging.getLogger(__name__)

BATCH = 64

Extractor = Callable[[ImageEncoder, Sequence[Image.Image]], Iterable[bytes]]
"""The features of pictures that are scaled to fit the encoder's square."""


def cached_features(
    paths: Iterable[Path], model: ModelFolder, device: Device, kind: str, extract: Extractor
) -> dict[Path, bytes]:
    """Leaves out, with a warning, those that cannot be read. The graph loads only on a miss."""
    store = DiskCache(cache_path() / kind / f"{model.manifest.fingerprint}.sqlite")
    encoder = cache(lambda: ImageEncoder(model, device))
    features: dict[Path, bytes] = {}

    def look_up(path: Path) -> tuple[Path, str, Image.Image] | None:
        """The picture, if it has yet to be encoded."""
        try:
            key = hashlib.sha256(data := path.read_bytes()).hexdigest()
            if not (found := store.get([key])):
                return path, key, read_views(data, model.manifest.image_size)[0]
            features[path] = found[key]
        except (OSError, BadInputError) as error:
            log.warning("Left out %s: %s", path, error)
        return None

    remaining = iter(paths)
    with ThreadPoolExecutor(usable_cores(), "decode") as decoders:
        while batch := list(islice(remaining, BATCH)):
            if misses := list(filter(None, decoders.map(look_up, batch))):
                missed, keys, pictures = zip(*misses, strict=True)
                extracted = list(extract(encoder(), pictures))
                store.put(dict(zip(keys, extracted, strict=True)))
                features.update(zip(missed, extracted, strict=True))
    return features
