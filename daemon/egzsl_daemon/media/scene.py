"""Whether anything in a camera's picture has changed, and whether it shows anything."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from egzsl_daemon.arrays import Mask, Pixels
from egzsl_daemon.media.decode import Box, area_of

_CELLS = 112
"""Along the longer side."""
_LEAST_CELL = 4
"""In pixels. Noise would not average out in the cells of a small region."""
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
    """The mean colour of each cell of a grid."""

    cells: Pixels

    @classmethod
    def of(cls, picture: Image.Image, box: Box | None = None, ignored: Sequence[Box] = ()) -> Self:
        area = left, top, right, bottom = area_of(picture, box)
        width, height = right - left, bottom - top
        cell = max(_LEAST_CELL, max(width, height) / _CELLS)
        grid = max(1, round(width / cell)), max(1, round(height / cell))
        cells = np.array(picture.resize(grid, Image.Resampling.BOX, area, reducing_gap=2))
        if ignored:
            cells[touched(cells, box or (0, 0, 1, 1), ignored)] = 0
        return cls(cells)

    def differs_from(self, other: Scene, ignoring: Mask | None = None) -> bool:
        if self.cells.shape != other.cells.shape:
            return True
        change = np.subtract(self.cells, other.cells, dtype=np.int32)
        if ignoring is not None:
            change[ignoring] = 0
        peak = np.abs(change).max()
        if peak > _CELL_TOLERANCE:
            return True
        # No square's mean can have moved further than every one of its cells.
        squares = [each for each in _SQUARE_TOLERANCES.items() if each[1] < peak]
        if not squares:
            return False
        sums = np.zeros((change.shape[0] + 1, change.shape[1] + 1, 3), np.int32)
        change.cumsum(0, np.int32).cumsum(1, out=sums[1:, 1:])
        return any(_largest_mean(sums, side) > tolerance for side, tolerance in squares)


def touched(cells: Pixels, box: Box, others: Sequence[Box]) -> Mask:
    """Which of a box's cells the others touch, or all but touch, since compression smears."""
    rows, columns = cells.shape[:2]
    corners = (np.reshape(others, (-1, 2, 2)) - box[:2]) / np.subtract(box[2:], box[:2])
    corners = corners * (columns, rows) + [[-0.5], [0.5]]
    starts = np.floor(corners[:, 0]).clip(0, (columns, rows)).astype(int)
    ends = np.ceil(corners[:, 1]).clip(0, (columns, rows)).astype(int)
    mask, inside = np.zeros((rows, columns), bool), (starts < ends).all(axis=1)
    for (left, top), (right, bottom) in zip(starts[inside], ends[inside], strict=True):
        mask[top:bottom, left:right] = True
    return mask


def _largest_mean(sums: NDArray[np.int32], side: int) -> float:
    """Over the squares at every place, from a summed-area table."""
    height, width = min(side, sums.shape[0] - 1), min(side, sums.shape[1] - 1)
    rows = sums[height:] - sums[:-height]
    return float(np.abs(rows[:, width:] - rows[:, :-width]).max()) / (height * width)
