"""What the encoder last made of each view, within a bound on memory."""

import time
from collections import OrderedDict
from dataclasses import dataclass

from egzsl_daemon.arrays import Floats
from egzsl_daemon.media.decode import Box
from egzsl_daemon.media.scene import Scene
from egzsl_daemon.model.cameras.patches import Patches

MOST_BYTES = 512 * 2**20
IDLE_SECONDS, RETIRED_SECONDS = 120, 7 * 86_400
"""After the first an unused view makes room for others, and after the second it goes anyway."""
MOST_ON_TRIAL = 512
"""Views of cameras that have sent one frame. Such a name may be a frame's id, and never return."""
_OVERHEAD_BYTES = 1_000

Key = tuple[str, str, Box | None]
"""A camera, a region and its box. So a region that is moved starts afresh."""


@dataclass(slots=True, eq=False)
class Encoded:
    """A picture that went through the encoder. It holds no answer, so it outlasts a lesson."""

    scene: Scene
    embedding: Floats
    with_patches: bool
    """They were asked for. Some model folders give none."""
    featureless: bool
    patches: Patches | None = None
    reuses: int = 0
    waited: int = 0
    """The frames that have reused it although they differed where other regions lie."""
    used_at: float = 0.0

    @property
    def size(self) -> int:
        patches = self.patches.codes.nbytes if self.patches else 0
        return self.scene.cells.nbytes + self.embedding.nbytes + patches + _OVERHEAD_BYTES


class ViewCache:
    """When full it turns new views away. Cameras take turns, so evicting would lose every one."""

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._most_bytes, self.bytes = most_bytes, 0
        self._views: OrderedDict[Key, Encoded] = OrderedDict()  # the longest unused first
        self._on_trial: dict[Key, None] = {}  # the oldest first

    def get(self, key: Key) -> Encoded | None:
        """Any thread may ask."""
        return self._views.get(key)

    def keep(self, key: Key, encoded: Encoded, on_trial: bool = False) -> None:
        """Note that it has just been made or used."""
        encoded.used_at = now = time.monotonic()
        self._on_trial.pop(key, None)
        if self._views.get(key) is encoded:
            self._views.move_to_end(key)
            return
        self._drop(key)
        if on_trial and len(self._on_trial) >= MOST_ON_TRIAL:
            self._drop(next(iter(self._on_trial)))
        needed = encoded.size
        while self._views:
            oldest = next(iter(self._views))
            full = self.bytes + needed > self._most_bytes
            if now - self._views[oldest].used_at < (IDLE_SECONDS if full else RETIRED_SECONDS):
                break
            self._drop(oldest)
        if self.bytes + needed <= self._most_bytes:
            self._views[key] = encoded
            self.bytes += needed
            if on_trial:
                self._on_trial[key] = None

    def _drop(self, key: Key) -> None:
        self._on_trial.pop(key, None)
        if dropped := self._views.pop(key, None):
            self.bytes -= dropped.size
