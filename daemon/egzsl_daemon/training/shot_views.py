"""Which camera took a shot and when, and the patch tokens that its camera's head is fitted to."""

import numpy as np
import safetensors.numpy

from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.cameras.patches import CameraView, Patches, view_name
from egzsl_daemon.training.label_store import LabelStore
from egzsl_daemon.training.sessions import Placement


class _StoredPatches(Patches):
    """They stay on disk, since a head reads those of a few dozen shots at most."""

    def __init__(self, store: LabelStore, shot: str) -> None:
        self._store, self._shot = store, shot

    def tokens(self) -> Floats:
        return self._load().tokens()

    def window(self) -> Floats:
        return self._load().window()

    def _load(self) -> Patches:
        return Patches(**safetensors.numpy.load(self._store.patches(self._shot) or b""))


def to_bytes(patches: Patches) -> bytes:
    return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in vars(patches).items()})


def view_of(store: LabelStore, shot: str, placed: Placement) -> CameraView | None:
    if (source := placed.source()) is None:
        return None
    label, entry = source
    name, taken = view_name(label.camera or "", label.region), label.taken or entry.timestamp
    return CameraView(name, _StoredPatches(store, shot), taken / 1000, is_region=bool(label.region))
