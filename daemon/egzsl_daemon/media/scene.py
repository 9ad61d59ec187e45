"""Whether anything in a camera's picture has changed, and whether it shows anything."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from egzsl_daemon.arrays import Pixels

_CELLS = 112
_CELL_TOLERANCE = 32
_SQUARE_TOLERANCES = {2: 14, 8: 8, 56: 3}
"""The levels by which a square of so many cells a side may move, in any colour.

Noise averages out over a larger square, so a fainter change counts there. A cell sees a lamp,
the smallest square an object of 0.1% of the picture, and the largest a change of light.
"""
_DARK_LEVEL, _FLAT_RANGE = 40, 16
"""A picture shows nothing if no spot is brighter than the one, or no two differ by the other."""
_SPOTS = 56
"""Along the longer side. Sensor noise averages out within a spot."""


def shows_nothing(picture: Image.Image) -> bool:
    spots = picture.reduce(max(1, max(picture.size) // _SPOTS))
    colours = cast(tuple[tuple[int, int], ...], spots.getextrema())
    dark = all(high <= _DARK_LEVEL for _, high in colours)
    return dark or all(high - low <= _FLAT_RANGE for low, high in colours)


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
        change = self.cells.astype(np.int32) - other.cells
        if np.abs(change).max() > _CELL_TOLERANCE:
            return True
        pooled = 1
        for side, tolerance in _SQUARE_TOLERANCES.items():
            change, pooled = _pooled(change, side // 2 // pooled), side // 2
            # The squares overlap by half, so that no object hides on a border between them.
            rows = change[1:] + change[:-1]
            if np.abs(rows[:, 1:] + rows[:, :-1]).max() > tolerance * side**2:
                return True
        return False


def _pooled(sums: NDArray[np.int32], factor: int) -> NDArray[np.int32]:
    rows = sum((sums[start::factor] for start in range(1, factor)), sums[::factor])
    return sum((rows[:, start::factor] for start in range(1, factor)), rows[:, ::factor])
