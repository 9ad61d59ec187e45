"""A user's own open_clip model: a folder with its configuration and one file of weights."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from egzsl_daemon.encoder.folder import MANIFEST, TOKENIZER
from egzsl_daemon.errors import UserError

CONFIG = "open_clip_config.json"
# What open_clip writes when it saves both kinds, which then hold the same weights.
_TWINS = ["open_clip_model.safetensors", "open_clip_pytorch_model.bin"]
_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth")


@dataclass(frozen=True)
class OwnWeights:
    """No other file of the folder is ever opened."""

    config: Path
    weights: Path
    tokenizer: Path | None

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """None for a folder of another kind, such as an exported one."""
        if (folder / MANIFEST).exists():
            return None
        names = sorted(path.name for path in folder.glob("[!.]*") if path.suffix in _SUFFIXES)
        if not (folder / CONFIG).exists():
            if not names or any(folder.glob("*.onnx")):  # part of an export
                return None
            raise UserError(f"{folder} has weights, and needs an {CONFIG} that describes them.")
        if not names:
            raise UserError(f"{folder} has no weights: no file ends in {', '.join(_SUFFIXES)}.")
        if len(names) > 1 and names != _TWINS:
            raise UserError(
                f"{folder} has several files of weights ({', '.join(names)}). Keep one."
            )
        tokenizer = folder / TOKENIZER
        return cls(folder / CONFIG, folder / names[0], tokenizer if tokenizer.exists() else None)

    def model_name(self) -> str:
        """From the files' content: embeddings carry it, and those of other weights must not mix."""
        digest = hashlib.sha256()
        for path in filter(None, (self.config, self.weights, self.tokenizer)):
            try:
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            except OSError as error:
                raise UserError(f"Cannot read {path}: {error.strerror}.") from error
        return f"own-weights/{digest.hexdigest()[:16]}"
