"""One camera's frames in, and the things that each shows out."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from egzsl_daemon.arrays import Mask, Pixels
from egzsl_daemon.messages.outputs import Box
from egzsl_daemon.objects import boxes
from egzsl_daemon.objects.alignment import Motion, steadied
from egzsl_daemon.objects.background import Background, Comparison
from egzsl_daemon.objects.blobs import find_blobs
from egzsl_daemon.objects.light import gains, relit
from egzsl_daemon.objects.parked import Parked
from egzsl_daemon.objects.track import Track
from egzsl_daemon.objects.tracker import Tracker

SHORTEST_STEP_SECONDS = 0.02
"""Assumed between frames whose timestamps are closer, equal or out of order."""
MOST_FOREGROUND = 0.5
"""When more of the picture differs, it is the scene that has changed."""
OUTAGE_SECONDS, MOST_AFTER_OUTAGE = 60, 0.15
"""The same, for a frame that comes so long after the last that much may have changed unseen."""
RENEW_SECONDS = 2.0
"""A background that has not fitted for this long is replaced."""

# The pictures are small, and OpenCV's threads would only take cores from the encoder.
cv2.setNumThreads(1)


Thing = Track | Parked


class Sighting(NamedTuple):
    track: Thing
    box: Box
    solid: bool = True
    alone: bool = True


class Finder:
    def __init__(self, parked: Iterable[Parked] = ()) -> None:
        self._parked = list(parked)
        self._background: Background | None = None
        self._tracker = Tracker()
        self._timestamp = 0
        self._unfit_seconds = 0.0
        self.clock = 0.0
        """The seconds of footage seen. Unlike timestamps, it only goes forward."""

    @property
    def tracks(self) -> list[Thing]:
        """Also those that are out of sight for a moment."""
        return [*self._parked, *self._tracker.tracks]

    def see(
        self, picture: Pixels, timestamp: int, ignored: Box | None = None
    ) -> tuple[list[Sighting], bool]:
        """What the frame shows, and whether it held more than could be followed."""
        moving, cut = self._follow(picture, timestamp, ignored)
        assert self._background
        behind = self._background.picture
        self._parked = [each for each in self._parked if each.is_in(behind, self.clock)]
        return [Sighting(each, each.box) for each in self._parked] + moving, cut

    def _follow(
        self, picture: Pixels, timestamp: int, ignored: Box | None
    ) -> tuple[list[Sighting], bool]:
        seconds = max((timestamp - self._timestamp) / 1000, SHORTEST_STEP_SECONDS)
        self._timestamp = timestamp
        background = self._background
        if background is None or background.picture.shape != picture.shape:
            self._background, self._tracker = Background(picture), Tracker()
            return [], False
        self.clock += seconds
        seen = background.compare(picture)
        if ignored:
            seen.foreground[boxes.window(boxes.scale_of(picture) * ignored, 2)] = 0
        most = MOST_FOREGROUND
        if seconds > OUTAGE_SECONDS:
            most = MOST_AFTER_OUTAGE
            self._tracker.keep_unmoved(seen.frame)
        stopped = self._held(seen.foreground.shape, only_steady=True)
        cut = flooded = seen.changed - float(stopped.mean()) > most
        if not flooded:  # Otherwise the tracks wait where they are.
            blobs, cut = find_blobs(seen.foreground, seen.frame, background.picture)
            cut |= self._tracker.update(blobs, seen.frame, seconds)
            background.learn(seen.frame, self._held(seen.foreground.shape), seconds)
        shown = (track for track in self._tracker.tracks if track.confirmed and track.in_sight)
        sightings = [_sighting(track, seen.motion, picture) for track in shown]
        self._unfit_seconds = self._unfit_seconds + seconds if flooded or not seen.fits else 0.0
        if self._unfit_seconds >= RENEW_SECONDS:
            self._background, self._unfit_seconds = self._renewed(background, picture, seen), 0.0
        return sightings, cut

    def _held(self, shape: tuple[int, ...], only_steady: bool = False) -> Mask:
        held = np.zeros(shape, np.uint8)
        tracks = (each for each in self._tracker.tracks if each.steady or not only_steady)
        for blob in {track.blob for track in tracks if track.solid and not track.misses}:
            held[boxes.window(blob.box)] |= blob.mask
        return np.asarray(cv2.dilate(held, np.ones((3, 3), np.uint8)) > 0)

    def _renewed(self, old: Background, picture: Pixels, seen: Comparison) -> Background:
        """The frame itself, but for what is behind the things in it: that is kept, and relit."""
        held = self._held(seen.foreground.shape).view(np.uint8)
        back = np.asarray(cv2.invertAffineTransform(seen.motion), np.float64)
        behind = steadied(old.picture, back, picture)
        held, fresh = steadied(held, back, np.zeros_like(held)), picture.copy()
        for track in self._tracker.tracks:
            track.box = _moved(track.box, seen.motion, picture)
            near = boxes.window(track.box, 8)
            if (clear := held[near] == 0).any():
                light = gains(picture[near][clear], behind[near][clear])
                fresh[near][~clear] = relit(behind[near], light)[~clear]
        return Background(fresh)


def _moved(box: boxes.Boxes, motion: Motion, picture: Pixels) -> boxes.Boxes:
    """From the background's coordinates to the frame's. It keeps at least a pixel in the frame."""
    shifted = boxes.around(motion @ [*boxes.centre(box), 1], boxes.size(box))
    height, width = picture.shape[:2]
    return np.asarray(shifted.clip([0, 0, 1, 1], [width - 1, height - 1, width, height]))


def _sighting(track: Track, motion: Motion, picture: Pixels) -> Sighting:
    fractions = _moved(track.box, motion, picture) / boxes.scale_of(picture)
    left, top, right, bottom = fractions.round(4).tolist()
    return Sighting(track, (left, top, right, bottom), track.solid, track.alone)
