"""Camera sets: labelled frames, with all that the daemon takes from their pictures."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from egzsl_daemon.arrays import Floats
from egzsl_daemon.choices import Device
from egzsl_daemon.encoder.folder import Manifest, ModelFolder
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.errors import UserError
from egzsl_daemon.evaluation.cameras.labels import LabelledFile
from egzsl_daemon.evaluation.picture_cache import cached_features
from egzsl_daemon.media.decode import padded
from egzsl_daemon.media.scene import shows_nothing
from egzsl_daemon.model.cameras.patches import CameraView, Patches


@dataclass(frozen=True, eq=False)
class Frame:
    label: str
    embedding: Floats
    view: CameraView
    featureless: bool

    @property
    def shot_id(self) -> str:
        """The same for copies of one picture, which the daemon keeps as one shot."""
        return hashlib.sha256(self.embedding.tobytes()).hexdigest()


CameraSets = Mapping[str, Sequence[Frame]]
"""Each set's frames in time order, by its name."""


class _Features(msgspec.Struct, array_like=True):
    embedding: bytes
    featureless: bool
    codes: bytes = b""
    inside: bytes = b""

    def frame(self, file: LabelledFile, manifest: Manifest) -> Frame:
        patches = None
        if self.codes:
            codes = np.frombuffer(self.codes, np.int8).reshape(-1, manifest.patch_width)
            inside = np.frombuffer(self.inside, bool).reshape(-1, manifest.patch_grid)
            patches = Patches(codes, inside)
        view = CameraView(file.camera, patches, file.seconds)
        return Frame(file.label, np.frombuffer(self.embedding, np.float32), view, self.featureless)


def encode_sets(
    sets: Mapping[str, Sequence[LabelledFile]],
    model: ModelFolder,
    device: Device = "auto",
    track: Callable[[Sequence[Path]], Iterable[Path]] = iter,
) -> CameraSets:
    """`track` may show progress."""
    manifest = model.manifest
    paths = [file.path for files in sets.values() for file in files]
    # One fingerprint covers a model's folders with patches and without.
    kind = f"frames-{manifest.patch_grid}x{manifest.patch_width}"
    found = cached_features(track(paths), model, device, kind, _extract)
    decode = msgspec.msgpack.Decoder(_Features).decode
    encoded = {}
    for name, files in sets.items():
        encoded[name] = [decode(found[f.path]).frame(f, manifest) for f in files if f.path in found]
        if not encoded[name]:
            raise UserError(f"none of the pictures, such as {files[0].path}, can be read")
    return encoded


def _extract(encoder: ImageEncoder, pictures: Sequence[Image.Image]) -> Iterator[bytes]:
    size = encoder.folder.manifest.image_size
    vectors, tokens = encoder.encode_with_patches(np.stack([padded(p, size) for p in pictures]))
    for row, picture in enumerate(pictures):
        features = _Features(vectors[row].tobytes(), shows_nothing(picture))
        if tokens is not None:
            patches = Patches.of_picture(tokens[row], picture.size, size)
            features.codes, features.inside = patches.codes.tobytes(), patches.inside.tobytes()
        yield msgspec.msgpack.encode(features)
