"""An exported model folder: what export writes and serving reads."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

import msgspec
import numpy as np
from safetensors.numpy import load_file

from egzsl_daemon.arrays import Floats, Pixels
from egzsl_daemon.errors import UserError
from egzsl_daemon.media.decode import FRAMING

FORMAT = 1
MANIFEST = "manifest.json"
REFERENCE = "reference.safetensors"
TEXT_GRAPH = "text.onnx"
TEXT_WEIGHTS = "text.safetensors"
TOKENIZER = "tokenizer.json"
TENSORRT_GRAPH = "image.fp16.unfused.onnx"

PARITY = 0.995
"""The least mean cosine to open_clip at which a graph counts as the same model."""
EXACT = 0.9999
"""An fp32 graph that scores less computes something else."""

Precision = Literal["int8", "fp16", "fp32"]
Output = Literal["vectors", "patches"]
Activation = Literal["quick_gelu", "gelu", "gelu_tanh"]


def image_graph(precision: Precision) -> str:
    return f"image.{precision}.onnx"


class TextShape(msgspec.Struct, frozen=True):
    """A causal tower is read at its end token, any other at its last position."""

    context_length: int
    heads: int
    causal: bool
    activation: Activation
    norm_epsilon: float
    pad_id: int


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    fingerprint: str
    """Of the weights and preprocessing, so the same for every precision and host."""
    dimension: int
    logit_scale: float
    image_size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    framing: str
    patch_grid: int = 0
    """Cells a side of the image graphs' `patches` output. 0 if they have no such output."""
    patch_width: int = 0
    text: TextShape
    parity: dict[Precision, float]
    """The image graphs in the folder, each with its mean cosine to open_clip at export."""
    reference_texts: list[str]
    files: dict[str, int]
    """Sizes in bytes, to tell an incomplete copy."""

    @property
    def outputs(self) -> dict[Output, tuple[int, ...]]:
        """What the image graphs give, with its shape for one picture."""
        shapes: dict[Output, tuple[int, ...]] = {"vectors": (self.dimension,)}
        if self.patch_grid:
            shapes["patches"] = (self.patch_grid**2, self.patch_width)
        return shapes


@dataclass(frozen=True)
class Reference:
    """Photos, and open_clip's own unit vectors for them and for the reference texts."""

    pixels: Pixels
    image_vectors: Floats
    text_vectors: Floats


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            manifest = msgspec.json.decode((path / MANIFEST).read_bytes(), type=Manifest)
        except (OSError, msgspec.DecodeError) as error:
            raise UserError(
                f"{path} is not a model folder ({error}). Write one with `egzsl-daemon export`."
            ) from error
        if manifest.format != FORMAT:
            raise UserError(
                f"{path} has model format {manifest.format}, and this version reads {FORMAT}. "
                "Write it again with `egzsl-daemon export`."
            )
        if manifest.framing != FRAMING:
            raise UserError(
                f"{path} was made for {manifest.framing!r} framing, not {FRAMING!r}. "
                "Write it again with `egzsl-daemon export`."
            )
        for name, size in manifest.files.items():
            if not (path / name).is_file() or (path / name).stat().st_size != size:
                raise UserError(f"{path / name} is missing or cut short. Copy the folder again.")
        return cls(path.absolute(), manifest)

    def reference(self) -> Reference:
        return Reference(**load_file(self.path / REFERENCE))

    def copy_to(self, target: Path) -> ModelFolder:
        with staged(target) as stage:
            for name in (*self.manifest.files, MANIFEST):
                shutil.copyfile(self.path / name, stage / Path(name).name)
        return ModelFolder.open(target)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A place to write a model's files, which replace those in `target` only on success.

    The manifest goes first and comes back last, so a folder that has one is whole. Files move
    one by one because the folder itself may be a mount point.
    """
    target.mkdir(parents=True, exist_ok=True)
    for abandoned in target.glob(".partial-*"):
        shutil.rmtree(abandoned)
    with TemporaryDirectory(prefix=".partial-", dir=target) as stage:
        yield Path(stage)
        (target / MANIFEST).unlink(missing_ok=True)
        for file in sorted(Path(stage).iterdir(), key=lambda file: file.name == MANIFEST):
            file.replace(target / file.name)


def cosines(vectors: Floats, expected: Floats) -> Floats:
    """Between matching unit rows. A row that is not finite scores zero."""
    products: Floats = np.sum(vectors * expected, axis=1)
    return np.nan_to_num(products, posinf=0, neginf=0)
