"""Boxes in pixels: arrays whose last axis is left, top, right and bottom."""

import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.arrays import Pixels

Boxes = NDArray[np.float64]


def scale_of(picture: Pixels) -> Boxes:
    """From a box in fractions to one in pixels."""
    return np.tile(picture.shape[1::-1], 2).astype(float)


def centre(boxes: Boxes) -> Boxes:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def size(boxes: Boxes) -> Boxes:
    return boxes[..., 2:] - boxes[..., :2]


def area(boxes: Boxes) -> Boxes:
    return np.asarray(size(boxes).clip(0).prod(axis=-1))


def around(middle: Boxes, sides: Boxes) -> Boxes:
    return np.concatenate([middle - sides / 2, middle + sides / 2], axis=-1)


def intersection(a: Boxes, b: Boxes) -> Boxes:
    """Where they do not meet, its size is minus the gap between them."""
    return np.concatenate([np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]], axis=-1)


def union(boxes: Boxes) -> Boxes:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def share_inside(a: Boxes, b: Boxes) -> Boxes:
    """How much of `a` lies in `b`."""
    return area(intersection(a, b)) / area(a)


def window(box: Boxes, margin: int = 0) -> tuple[slice, slice]:
    """Its rows and columns, to index a picture with."""
    left, top, right, bottom = (max(0, round(side)) for side in box.tolist())
    rows = slice(max(0, top - margin), bottom + margin)
    return rows, slice(max(0, left - margin), right + margin)
