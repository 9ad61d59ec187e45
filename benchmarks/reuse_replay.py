"""The daemon's own stages, from a frame's bytes to its answers, without a broker."""

import hashlib
from types import SimpleNamespace
from typing import NamedTuple

import msgspec
import numpy as np
from confluent_kafka import Message

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.disk_cache import DiskCache
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import cache_path, resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.evaluation.cameras.footage import Frame
from egzsl_daemon.evaluation.cameras.replay import lesson
from egzsl_daemon.media.decode import padded, read_pixels, read_views
from egzsl_daemon.model.cameras.patches import CameraView, Patches, view_name
from egzsl_daemon.pipeline.cameras import Cameras
from egzsl_daemon.pipeline.classify import classify
from egzsl_daemon.pipeline.decode_queue import DecodeQueue
from egzsl_daemon.pipeline.embed import embed
from egzsl_daemon.training.shots import kept_picture


class Picture(NamedTuple):
    data: bytes
    camera: str
    seconds: float
    label: str = ""
    region: str = ""
    box: tuple | None = None


class RememberingEncoder(ImageEncoder):
    """Each picture is encoded once, however many runs compare it."""

    def __init__(self, model=DEFAULT_MODEL):
        super().__init__(resolve_model(model))
        self.text = TextEncoder(self.folder)
        name = f"{self.folder.manifest.fingerprint}.sqlite"
        self._store = DiskCache(cache_path() / "benchmarks" / "views" / name)
        self._borrowed = {}

    def borrow(self, pictures, frames):
        """Take what `evaluate cameras` made of these whole pictures."""
        manifest, self._borrowed = self.folder.manifest, {}
        for picture, frame in zip(pictures, frames, strict=True):
            inside, codes = frame.view.patches.inside.ravel(), frame.view.patches.codes
            tokens = np.zeros((len(inside), manifest.patch_width))
            tokens[inside] = codes
            key = _key(read_pixels(picture.data, manifest.image_size))
            self._borrowed[key] = _packed(frame.embedding, tokens)

    def encode(self, pixels):
        return self.encode_with_patches(pixels)[0]

    def encode_with_patches(self, pixels):
        keys = list(map(_key, pixels))
        found = self._store.get(keys) | {k: self._borrowed[k] for k in keys if k in self._borrowed}
        if missing := [row for row, key in enumerate(keys) if key not in found]:
            packed = map(_packed, *super().encode_with_patches(pixels[missing]), strict=True)
            self._store.put(fresh := dict(zip((keys[row] for row in missing), packed, strict=True)))
            found |= fresh
        vectors, tokens = zip(*(msgspec.msgpack.decode(found[key]) for key in keys), strict=True)
        shape = len(keys), -1, self.folder.manifest.patch_width
        return (
            np.frombuffer(b"".join(vectors), "f4").reshape(len(keys), -1),
            np.frombuffer(b"".join(tokens), "f2").astype("f4").reshape(shape),
        )


def _key(pixels):
    return hashlib.sha256(pixels).hexdigest()


def _packed(embedding, tokens):
    return msgspec.msgpack.encode([embedding.data, tokens.astype("f2").data])


def taught(encoder, shots):
    size, frames = encoder.folder.manifest.image_size, []
    for shot in shots:
        (crop,) = read_views(kept_picture(shot.data, shot.box), size)
        (x,), (tokens,) = encoder.encode_with_patches(padded(crop, size)[None])
        patches = Patches.of_picture(tokens, crop.size, size)
        name = view_name(shot.camera, shot.region)
        view = CameraView(name, patches, shot.seconds, is_region=bool(shot.region))
        frames.append(Frame(shot.label, x, view, featureless=False))
    return lesson(sorted({shot.label for shot in shots}), frames, encoder.text)


def replay(encoder, base, pictures, reuse, setups=()):
    """A batch for each frame, which is answered and then learned from."""
    learner = Learner(base, "guarded")
    queue = DecodeQueue.for_encoder(encoder, Cameras(), None, reuse)
    for each in pictures:
        stamp = 1, round(1000 * each.seconds) + 1
        message = Message(value=each.data, key=each.camera.encode(), timestamp=stamp)
        queue.add([message], {setup.camera: setup for setup in setups})
        decoded, classifier = queue.take(), learner.classifier
        x = embed(decoded.views, encoder, queue.cache, classifier.uses_patches)
        batch = classify(SimpleNamespace(classifier=classifier), decoded.jobs, decoded.views, x)
        yield batch
        views = batch.for_learning("").views
        rows = [row for row, *_ in views]
        learner.learn(x[rows], batch.answers.select(rows), [name for *_, name in views], 0)
    queue.close()
