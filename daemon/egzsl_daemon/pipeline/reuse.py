"""Which views of a frame need the encoder.

A view is compared with its last encoded picture, not the frame before, so a slow change adds up.
"""

import zlib

from egzsl_daemon.media.scene import touched
from egzsl_daemon.pipeline.view_cache import Encoded
from egzsl_daemon.pipeline.views import View

REFRESH_FRAMES = 60
"""A view is encoded anyway after one to two times this many, for changes too faint to see."""
SPARE_ENCODINGS = 2
"""What a frame may spend on views that can wait."""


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
    waiting = shared | {place: stale[place] for place in _largest_first(stale)[:1]}
    return changed.union(_largest_first(waiting)[:SPARE_ENCODINGS])


def _largest_first(values: dict[int, int]) -> list[int]:
    return sorted(values, key=lambda place: -values[place])


def _lifetime(view: View) -> int:
    """It differs by view, or cameras that start together would all be refreshed together."""
    return REFRESH_FRAMES + zlib.crc32(view.name.encode()) % REFRESH_FRAMES


def _own_part_changed(view: View, encoded: Encoded, views: list[View]) -> bool:
    """The boxes of parking spaces overlap, so one car changes a strip of each neighbour too."""
    if view.box is None or view.scene is None:
        return True
    # A box that holds this one's centre watches the same thing, and is no neighbour.
    x, y = (view.box[0] + view.box[2]) / 2, (view.box[1] + view.box[3]) / 2
    boxes = (each.box for each in views if each.box)
    neighbours = [box for box in boxes if not (box[0] <= x <= box[2] and box[1] <= y <= box[3])]
    return view.differs_from(encoded, touched(view.scene.cells, view.box, neighbours))
