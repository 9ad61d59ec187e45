"""A picture's patch tokens, and how far each lies from those of some reference pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.model.linear import unit

# A picture is as anomalous as the mean of this many of its worst patches.
WORST = 3
# How sharply pooling favours the patches that few references share.
FOCUS = 6
# The standard deviation of the pooling window, where there is one, as a share of each side.
WINDOW_SPREAD = 0.25
_LEAST_DISTANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Patches:
    codes: NDArray[np.int8]
    """One row for each patch inside the picture, at a byte a number."""
    inside: Mask
    """The encoder's grid, with False on the black bars."""

    @classmethod
    def of(cls, tokens: Floats, inside: Mask) -> Self:
        """`tokens` has a row for each cell of the grid."""
        rows = tokens[inside.ravel()]
        peaks = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12)
        return cls(np.rint(rows * (127 / peaks)).astype(np.int8), inside)

    @classmethod
    def of_picture(cls, tokens: Floats, fitted: tuple[int, int], size: int) -> Self:
        """For a picture of this width and height, between the bars that pad it to `size`."""
        return cls.of(tokens, inside_bars(*fitted, size, math.isqrt(len(tokens))))

    def tokens(self) -> Floats:
        return unit(self.codes.astype(np.float32))

    def window(self) -> Floats:
        """A Gaussian weight for each patch, which is 1 at the picture's centre."""
        cells = np.argwhere(self.inside)
        offsets = (cells - cells.mean(axis=0)) / (np.ptp(cells, axis=0) + 1)
        return np.exp(-((offsets / WINDOW_SPREAD) ** 2).sum(axis=1) / 2, dtype=np.float32)

    def on_grid(self, values: Floats) -> Floats:
        """A value a patch as a map, with zero on the bars."""
        grid = np.zeros(self.inside.shape, np.float32)
        grid[self.inside] = values
        return grid


@dataclass(frozen=True)
class CameraView:
    """Where a shot or a frame comes from. Each region of a camera has a `camera` of its own."""

    camera: str
    patches: Patches | None
    taken_at: float = 0.0
    """For a shot, in seconds."""
    sensitivity: float = 1.0
    """For a frame."""
    is_region: bool = False
    """For a shot."""


def view_name(camera: str, region: str | None) -> str:
    return f"{camera}/{region or ''}"


def inside_bars(width: int, height: int, size: int, grid: int) -> Mask:
    """The cells of which at least half shows a picture that was padded to a square of `size`."""

    def covered(length: int) -> Floats:
        start, edges = (size - length) // 2, np.arange(grid + 1) * (size // grid)
        return np.asarray(np.diff(np.clip(edges, start, start + length)) / edges[1], np.float32)

    shares = np.outer(covered(height), covered(width))
    return np.asarray(shares >= min(0.5, float(shares.max())))


class PatchBank:
    def __init__(self, references: Sequence[Floats]) -> None:
        self._tokens = np.concatenate(references)
        self._ends = np.cumsum([len(tokens) for tokens in references])[:-1]

    def distances(self, tokens: Floats) -> Floats:
        """References x patches: the cosine distance to each reference's nearest patch."""
        blocks = np.split(self._tokens @ tokens.T, self._ends)
        nearest = np.stack([block.max(axis=0) for block in blocks])
        return np.asarray(np.maximum(1 - nearest, _LEAST_DISTANCE), np.float32)


def worst(distances: Floats) -> Floats:
    """The mean of the worst patches, along the last axis."""
    return np.asarray(np.sort(distances, axis=-1)[..., -WORST:].mean(axis=-1), np.float32)


def foreground(tokens: Floats, distances: Floats, window: Floats | None = None) -> Floats:
    """The mean token of what sets a picture apart from the references, and not of the scene."""
    weights = np.exp(FOCUS * np.log(distances).mean(axis=0))
    if window is not None:
        weights *= window
    return np.asarray(weights / weights.sum() @ tokens, np.float32)
