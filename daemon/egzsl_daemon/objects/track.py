"""One thing that is being followed: where it is, how it moves and how it looks."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.arrays import Pixels
from egzsl_daemon.objects import boxes
from egzsl_daemon.objects.blobs import Blob
from egzsl_daemon.objects.boxes import Boxes

CONFIRM_SECONDS = 0.4
"""Each frame stands for the time since the one before, so at one a second a single one will do."""
LARGE = 0.1
"""A thing that measures this share of the picture may be gone soon, and needs only two frames."""
LOST_SECONDS = 2.0
STEADY_SECONDS = 1.0
JOURNEY = 0.06
"""A thing has gone somewhere once it has moved by this share of the picture."""
SMOOTHING_SECONDS = 0.7
JITTER, SWERVE, TOP_SPEED = 0.35, 0.8, 2.0
"""How far from where it is expected a thing may be, in its own sizes: at once, and then for each
second, with its speed known and unknown."""

_LEVELS = np.digitize(np.arange(256), [32, 64, 112, 176]).astype(np.uint8)
COLOURS = 5**3
Histogram = NDArray[np.float64]


def colours_of(pixels: Pixels) -> Pixels:
    """Each pixel as one of a few colours."""
    levels = cv2.LUT(pixels, _LEVELS)
    return cast(Pixels, 25 * levels[..., 0] + 5 * levels[..., 1] + levels[..., 2])


def look_of(blob: Blob, frame: Pixels) -> Histogram:
    """The shares of the colours in its upper half, and then in its lower."""
    colours = colours_of(frame[boxes.window(blob.box)])
    colours[len(colours) // 2 :] += COLOURS
    return np.bincount(colours[blob.mask], minlength=2 * COLOURS) / np.count_nonzero(blob.mask)


class Track:
    def __init__(self, blob: Blob, look: Histogram, seconds: float, side: int) -> None:
        """`side` is the picture's longer one."""
        self.blob = blob
        """The one that it was last seen in, perhaps with others."""
        self.box = blob.box
        self.size = boxes.size(blob.box)
        self.look = look
        self._distance, self._duration = np.zeros(2), SMOOTHING_SECONDS / 4
        self.alone = True
        self.sightings = 1
        self.misses = 0
        """The frames since it was last seen."""
        self.seen_seconds = seconds
        self.unseen_seconds = self.hidden_seconds = self.steady_seconds = 0.0
        self._journey = JOURNEY * side
        self._was_clear, self._was_steady, self._travelled = blob.clear, False, False
        self._foreign_sightings = int(blob.foreign)
        self._former_area = 0.0
        """Set while it is much smaller than it was, having shrunk all at once."""
        self._large, self._was_large = LARGE * side, False
        self._origin = boxes.centre(blob.box)
        self._snapshot: tuple[Boxes, Pixels] | None = None

    @property
    def scale(self) -> float:
        return math.sqrt(self.size[0] * self.size[1])

    @property
    def confirmed(self) -> bool:
        lasted = self.seen_seconds >= CONFIRM_SECONDS or (self._was_large and self.sightings > 1)
        return lasted and (self._was_clear or self._travelled)

    @property
    def steady(self) -> bool:
        return self.steady_seconds >= STEADY_SECONDS

    @property
    def solid(self) -> bool:
        """It has gone somewhere or kept still. Leaves, water and flags do neither."""
        return self.confirmed and (self._travelled or self._was_steady)

    @property
    def in_sight(self) -> bool:
        """Most of it shows in the latest frame."""
        whole = boxes.area(self.box) > self.scale**2 / 4
        return bool(whole) and not (self.misses or self.hidden_seconds)

    @property
    def lost(self) -> bool:
        gone = self.unseen_seconds > LOST_SECONDS and self.misses > 1
        flickered = self.misses > 0 and not self.confirmed
        # A parcel must not keep the track, and so the label, of whoever left it there.
        left_behind = self.steady and self._former_area > 0
        return gone or flickered or left_behind or self.hidden_seconds > LOST_SECONDS

    @property
    def expected(self) -> Boxes:
        ahead = self._distance / self._duration * min(self.unseen_seconds, LOST_SECONDS)
        return boxes.around(boxes.centre(self.box) + ahead, self.size)

    @property
    def reach(self) -> float:
        """In pixels, about how far from `expected` it may be."""
        speed = SWERVE if self.sightings > 1 else TOP_SPEED
        return self.scale * (JITTER + speed * min(self.unseen_seconds, LOST_SECONDS))

    def wait(self, frame: Pixels, seconds: float) -> None:
        """A new frame has come, in which it has not been found yet."""
        self.unseen_seconds += seconds
        self.misses += 1
        if self.unmoved(frame):
            self.steady_seconds += seconds
            self._was_steady |= self.steady
        else:
            self.steady_seconds, self._snapshot = 0.0, None

    def unmoved(self, frame: Pixels) -> bool:
        """Comparing with an old snapshot, not the last frame, lets a slow movement add up."""
        if self._snapshot is None:
            return False
        box, before = self._snapshot
        moved = cv2.absdiff(frame[boxes.window(box)], before) > 24
        return bool(np.count_nonzero(moved) < moved.size / 10)

    def remember(self, frame: Pixels) -> None:
        if self._snapshot is None:
            self._snapshot = self.box, frame[boxes.window(self.box)].copy()

    def found_alone(self, blob: Blob, look: Histogram, seconds: float) -> None:
        area = float(boxes.area(blob.box))
        if area < self.scale**2 / 4:
            self._former_area = max(self._former_area, self.scale**2)
        elif area > self._former_area / 2:
            self._former_area = 0.0
        # A moving average, which begins as a plain mean.
        weight = max(1 - math.exp(-seconds / SMOOTHING_SECONDS), 1 / (self.sightings + 1))
        self.size = self.size + weight * (boxes.size(blob.box) - self.size)
        self.look = self.look + weight * (look - self.look)
        self.found_within(blob, blob.box, seconds)
        self.alone, self.hidden_seconds = True, 0.0
        self._was_clear |= blob.clear
        self._was_large |= blob.clear and self.scale > self._large

    def found_within(self, blob: Blob, box: Boxes, seconds: float) -> None:
        # Distance and time are averaged apart, since frames are often stamped in bursts.
        kept = math.exp(-self.unseen_seconds / SMOOTHING_SECONDS)
        self._distance = kept * self._distance + boxes.centre(box) - boxes.centre(self.box)
        self._duration = kept * self._duration + self.unseen_seconds
        self.blob, self.box, self.alone = blob, box, False
        self.sightings += 1
        self.seen_seconds += seconds
        self.misses, self.unseen_seconds = 0, 0.0
        self._foreign_sightings += blob.foreign
        # A track can also get far by hopping from one swaying leaf to the next.
        far = math.dist(boxes.centre(box), self._origin) > self._journey
        self._travelled |= far and self._foreign_sightings > self.sightings / 2
