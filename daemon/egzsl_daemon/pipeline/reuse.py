"""Which views of a frame need the encoder.

A view is compared with its last encoded picture, not the frame before, so a slow change adds up.
"""

import math
import zlib
from collections.abc import Iterable

import numpy as np

from egzsl_daemon.arrays import Mask
from egzsl_daemon.media.decode import Box
from egzsl_daemon.pipeline.view_cache import Encoded
from egzsl_daemon.pipeline.views import View

REFRESH_FRAMES = 60
"""A view is encoded anyway after one to two times this many, for changes too faint to see."""
SPARE_ENCODINGS = 2
"""What a frame may spend on views that can wait."""
LEAST_OWN_SHARE = 0.2
"""A region with less of its area to itself has no part that can speak for the whole."""


def to_encode(views: list[View], last: list[Encoded | None]) -> set[int]:
    """The places in `views` of those that changed, and of a few that have waited longest."""
    changed, shared, stale = set(), dict[int, int](), dict[int, int]()
    for place, (view, encoded) in enumerate(zip(views, last, strict=True)):
        if encoded is None:
            changed.add(place)
        elif view.matched is encoded or not view.differs_from(encoded):
            if (overdue := encoded.reuses - _lifetime(view)) >= 0:
                stale[place] = overdue
        elif _own_part_changed(view, encoded, views):
            changed.add(place)
        else:
            shared[place] = encoded.waited
            encoded.waited += 1
    waiting = _largest_first(shared) + _largest_first(stale)[:1]
    return changed.union(waiting[:SPARE_ENCODINGS])


def _largest_first(values: dict[int, int]) -> list[int]:
    return sorted(values, key=lambda place: -values[place])


def _lifetime(view: View) -> int:
    """It differs by view, or cameras that start together would all be refreshed together."""
    return REFRESH_FRAMES + zlib.crc32(view.name.encode()) % REFRESH_FRAMES


def _own_part_changed(view: View, encoded: Encoded, views: list[View]) -> bool:
    """The boxes of parking spaces overlap, so one car changes a strip of each neighbour too."""
    if view.box is None or view.scene is None:
        return True
    others = (each.box for each in views if each.box and each is not view)
    shared = _covered(view.box, others, *view.scene.cells.shape[:2])
    return 1 - shared.mean() < LEAST_OWN_SHARE or view.differs_from(encoded, shared)


def _covered(box: Box, others: Iterable[Box], rows: int, columns: int) -> Mask:
    """The cells of a box that the others touch."""

    def span(start: float, end: float, low: float, high: float, cells: int) -> slice:
        scale = cells / (high - low)
        return slice(max(0, math.floor((start - low) * scale)), math.ceil((end - low) * scale))

    left, top, right, bottom = box
    covered = np.zeros((rows, columns), bool)
    for x1, y1, x2, y2 in others:
        if x1 < right and x2 > left and y1 < bottom and y2 > top:
            covered[span(y1, y2, top, bottom, rows), span(x1, x2, left, right, columns)] = True
    return covered
