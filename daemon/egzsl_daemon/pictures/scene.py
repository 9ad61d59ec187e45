"""Whether anything in a camera's picture has changed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from egzsl_daemon.arrays import Pixels

_CELLS = 112
_TOLERANCES = {1: 40, 2: 20, 8: 8, 56: 3}
"""The levels by which a square of so many cells a side may move, in any colour.

Noise averages out over a larger square, so a fainter change counts there. The smallest square
sees a lamp, the next an object of 0.1% of the picture, and the largest a change of light.
"""


@dataclass(frozen=True, eq=False)
class Scene:
    """The mean colour of each cell of a grid. Compare with the last encoded frame, not the one
    before, so that a slow change adds up."""

    cells: NDArray[np.uint8]

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        picture = Image.fromarray(pixels)
        if picture.width == 2 * _CELLS:
            return cls(np.asarray(picture.reduce(2)))  # The same as below, and quicker.
        return cls(np.asarray(picture.resize((_CELLS, _CELLS), Image.Resampling.BOX)))

    def differs_from(self, other: "Scene") -> bool:
        sums = self.cells.astype(np.int32) - other.cells
        side = 1
        for wanted, tolerance in _TOLERANCES.items():
            sums, side = _pooled(sums, wanted // side), wanted
            if np.abs(sums).max() > tolerance * side**2:
                return True
        return False


def _pooled(sums: NDArray[np.int32], factor: int) -> NDArray[np.int32]:
    rows = sum((sums[start::factor] for start in range(1, factor)), sums[::factor])
    return sum((rows[:, start::factor] for start in range(1, factor)), rows[:, ::factor])
