"""Trained sessions on disk, so that a restart trains nothing twice."""

import hashlib
import json
import logging
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import torch
from safetensors.torch import load, save

from egzsl_daemon.model.ios.session import TrainedSession

log = logging.getLogger(__name__)

MOST_BYTES = 512 * 2**20


class SessionStore:
    """Shared among processes. One that cannot be read or written is merely empty."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, digest: str) -> TrainedSession | None:
        for path in self._folder.glob(f"{digest}-*.safetensors"):
            with suppress(OSError):
                content = path.read_bytes()
                if path != self._path(digest, content):
                    path.unlink()
                    continue
                with suppress(OSError):
                    path.touch()
                return _unpack(digest, content)
        return None

    def put(self, session: TrainedSession) -> None:
        content, partial = _pack(session), self._folder / f"{uuid4().hex}.partial"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._make_room(len(content))
            partial.write_bytes(content)
            partial.replace(self._path(session.digest, content))
        except OSError as error:
            log.warning(
                "Cannot keep a trained session, so a restart will train it again: %s", error
            )
            with suppress(OSError):
                partial.unlink()

    def _path(self, digest: str, content: bytes) -> Path:
        """The name holds a checksum, since safetensors has none."""
        return self._folder / f"{digest}-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"

    def _make_room(self, size: int) -> None:
        """Drop the files that were used longest ago."""
        files = {path: path.stat() for path in self._folder.iterdir()}
        for path in sorted(files, key=lambda path: -files[path].st_mtime_ns):
            size += files[path].st_size
            if size > MOST_BYTES:
                path.unlink(missing_ok=True)


def _pack(session: TrainedSession) -> bytes:
    tokens = [*session.spans, *session.prompts]
    class_ids = json.dumps(session.class_ids).encode()
    return save(
        {
            "class_ids": torch.tensor(list(class_ids), dtype=torch.uint8),
            "tokens": torch.cat(tokens),
            "lengths": torch.tensor([len(each) for each in tokens]),
            "anchors": session.anchors,
            "names": session.names,
            "keys": session.keys,
            "key_map": session.key_map,
            "mean_bias": session.mean_bias,
        }
    )


def _unpack(digest: str, content: bytes) -> TrainedSession:
    # A copy is aligned as a trained tensor is, and so gives the same sums to the last bit.
    tensors = {name: tensor.clone() for name, tensor in load(content).items()}
    class_ids = json.loads(tensors.pop("class_ids").numpy().tobytes())
    tokens = tensors.pop("tokens").split_with_sizes(tensors.pop("lengths").tolist())
    spans, prompts = list(tokens[: len(class_ids)]), list(tokens[len(class_ids) :])
    return TrainedSession(digest, class_ids, spans=spans, prompts=prompts, **tensors)
