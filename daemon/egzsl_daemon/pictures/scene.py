"""Whether anything in a camera's picture has changed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from egzsl_daemon.arrays import Pixels

_CELLS = 56
_LEVELS = 10


@dataclass(frozen=True, eq=False)
class Scene:
    """The mean colour of each cell of a grid."""

    cells: NDArray[np.uint8]

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        grid = Image.fromarray(pixels).resize((_CELLS, _CELLS), Image.Resampling.BOX)
        return cls(np.asarray(grid))

    def differs_from(self, other: "Scene") -> bool:
        return bool(np.abs(self.cells.astype(np.int16) - other.cells).max() > _LEVELS)
