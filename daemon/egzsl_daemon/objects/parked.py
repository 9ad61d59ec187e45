"""Things that stood still through a restart. No picture is stored, so they are background now."""

from dataclasses import dataclass

import cv2
import numpy as np

from egzsl_daemon.arrays import Pixels
from egzsl_daemon.messages.outputs import Box
from egzsl_daemon.objects import boxes

SAME = 0.8
"""The share of bits on which two hashes of one thing agree. Unrelated ones agree on half."""
REHASH_SECONDS = 60
_CELLS = 8, 8


def average_hash(picture: Pixels, box: Box) -> bytes:
    """A bit for each colour of each cell, set where that is above its mean. Light hardly counts."""
    inner = boxes.scale_of(picture) * box
    part = picture[boxes.window(inner, 1 + int(boxes.size(inner).min() / 4))]
    cells = cv2.resize(part, _CELLS, interpolation=cv2.INTER_AREA)
    return np.packbits(cells > cells.mean(axis=(0, 1))).tobytes()


@dataclass(eq=False)
class Parked:
    box: Box
    hash: bytes
    _hashed_at: float = 0.0

    def is_in(self, background: Pixels, clock: float) -> bool:
        """The background leaves out whoever passes in front. The hash follows slow shadows."""
        now = average_hash(background, self.box)
        differing = (int.from_bytes(now) ^ int.from_bytes(self.hash)).bit_count()
        same = 1 - differing / (8 * len(now)) >= SAME
        if same and clock - self._hashed_at >= REHASH_SECONDS:
            self.hash, self._hashed_at = now, clock
        return same
