"""What `export --check` finds out about a model folder on this host."""

import time

import msgspec
import numpy as np

from egzsl_daemon.choices import Device
from egzsl_daemon.encoder.folder import EXACT, PARITY, ModelFolder, cosines
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.text import TextTower

_TIMED_SECONDS = 2.0


class Check(msgspec.Struct):
    provider: str
    precision: str
    image_cosine: float
    """The mean against open_clip, at whichever of the batch sizes did worst."""
    text_cosine: float
    frames_per_second: float
    """Of the encoder alone, at `batch_size`."""
    batch_size: int
    faults: list[str]


def check(folder: ModelFolder, device: Device) -> Check:
    encoder = ImageEncoder(folder, device)
    reference = folder.reference()
    photos = len(reference.pixels)
    rows = np.arange(max(encoder.batch_size, photos)) % photos
    pixels, expected = reference.pixels[rows], reference.image_vectors[rows]

    def mean_cosine(batch: int, count: int) -> float:
        parts = [encoder.encode(pixels[start : start + batch]) for start in range(0, count, batch)]
        vectors = np.concatenate(parts)
        return float(cosines(vectors, expected[: len(vectors)]).mean())

    image_cosine = min(mean_cosine(batch, photos) for batch in (1, 3, photos, len(rows)))
    texts = TextTower(folder).encode(folder.manifest.reference_texts)
    text_cosine = float(cosines(texts, reference.text_vectors).mean())

    frames, started = 0, time.perf_counter()
    while (seconds := time.perf_counter() - started) < _TIMED_SECONDS:
        frames += len(encoder.encode(pixels[: encoder.batch_size]))

    faults = []
    if encoder.fallback:
        faults.append(f"the GPU is not in use: {encoder.fallback}")
    if image_cosine < PARITY:
        faults.append(f"the image cosine is below {PARITY}")
    if text_cosine < EXACT:
        faults.append(f"the text cosine is below {EXACT}")
    return Check(
        encoder.provider,
        encoder.precision,
        image_cosine,
        text_cosine,
        frames / seconds,
        encoder.batch_size,
        faults,
    )
