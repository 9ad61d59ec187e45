"""Signs of a frozen, covered or moved camera."""

import zlib
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.media.scene import Scene

RECENT_SAMPLES, USUAL_SAMPLES = 600, 86_400


@dataclass(slots=True)
class Vitals:
    """Taken from one frame a second at most."""

    sampled_at: float = 0.0
    changed_at: float = 0.0
    checksum: int = 0
    contrast: float | None = None
    _samples: int = 0
    _means: Floats | None = None

    def sample(self, embedding: Floats, scene: Scene | None, now: float) -> None:
        self.sampled_at = now
        # A live sensor never repeats a picture exactly, however still the scene.
        checksum = zlib.crc32((embedding if scene is None else scene.cells).tobytes())
        if checksum != self.checksum:
            self.checksum, self.changed_at = checksum, now
        if scene is not None:
            self.contrast = float(scene.cells[::2, ::2].mean(axis=2).std()) / 255
        self._samples += 1
        if self._means is None:
            self._means = np.stack([embedding, embedding])
        for mean, span in zip(self._means, (RECENT_SAMPLES, USUAL_SAMPLES), strict=True):
            mean += (embedding - mean) / min(self._samples, span)

    @property
    def drift(self) -> float:
        """The cosine distance between the recent look and the usual one."""
        if self._means is None:
            return 0.0
        recent, usual = self._means
        lengths = max(float(np.linalg.norm(recent) * np.linalg.norm(usual)), 1e-9)
        return min(1.0, max(0.0, 1 - float(recent @ usual) / lengths))
