"""Gives each frame's blobs to tracks. Unlike a detector's boxes, blobs merge and fall apart."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from egzsl_daemon.arrays import Pixels
from egzsl_daemon.objects import boxes
from egzsl_daemon.objects.blobs import Blob
from egzsl_daemon.objects.groups import place
from egzsl_daemon.objects.track import Histogram, Track, look_of

MOST_TRACKS = 64
NO_MATCH = 4.0
"""The cost of being two reaches away, or of having no colour in common."""
FARTHEST = 0.2
"""No reach is longer than this share of the picture, or any car would pass for the last."""
WIDEST_CRACK = 0.15
"""Parts that lie further apart, as a share of a track's width, are things of their own."""
LEAST_OWN = 0.15
"""A track that explains less of its box than this is hidden, or is a part of another."""


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def update(self, blobs: list[Blob], frame: Pixels, seconds: float) -> bool:
        """Says whether a new thing found no room."""
        for track in self.tracks:
            track.wait(frame, seconds)
        blobs = self._mended(blobs)
        looks = [look_of(blob, frame) for blob in blobs]
        new = []
        side = max(frame.shape)
        for blob, look, owners in zip(blobs, looks, self._owners(blobs, looks, side), strict=True):
            if not owners:
                new += [] if _is_scrap(blob, blobs) else [Track(blob, look, seconds, side)]
            elif len(owners) == 1 or not _share(blob, owners, frame, seconds):
                owners[0].found_alone(blob, look, seconds)
        tracks = [track for track in self.tracks if not track.lost] + new
        self.tracks = tracks[:MOST_TRACKS]
        for track in self.tracks:
            track.remember(frame)
        return len(tracks) > MOST_TRACKS

    def keep_unmoved(self, frame: Pixels) -> None:
        """After a long gap, whatever is near a track's last place may be another thing."""
        self.tracks = [track for track in self.tracks if track.unmoved(frame)]

    def _mended(self, blobs: list[Blob]) -> list[Blob]:
        """Joins the parts into which a post, or a colour like the ground's, has cut one thing."""
        solid = [track for track in self.tracks if track.solid]
        taken = np.array([track.expected for track in solid]).reshape(-1, 4)
        for track in self.tracks:
            if len(blobs) < 2 or not track.confirmed:
                continue
            found = np.array([blob.box for blob in blobs])
            inside = np.flatnonzero(boxes.share_inside(found, track.expected) > 0.5)
            if len(inside) < 2:
                continue
            parts = found[inside]
            cracks = -boxes.size(boxes.intersection(parts, parts[boxes.area(parts).argmax()]))[:, 0]
            others = taken[[each is not track for each in solid]]
            shared = (boxes.share_inside(others, boxes.union(parts)) > 0.5).any()
            if not shared and cracks.max() < WIDEST_CRACK * track.size[0]:
                whole = Blob.joining([blobs[index] for index in inside])
                blobs = [blob for index, blob in enumerate(blobs) if index not in inside] + [whole]
        return blobs

    def _owners(self, blobs: list[Blob], looks: list[Histogram], side: int) -> list[list[Track]]:
        """For each blob its best match, and then any tracks that have run into it."""
        owners: list[list[Track]] = [[] for _ in blobs]
        if not (blobs and self.tracks):
            return owners
        found, left = np.array([blob.box for blob in blobs]), dict(enumerate(self.tracks))
        costs = _costs(self.tracks, found, looks, FARTHEST * side)
        for row, column in zip(*linear_sum_assignment(costs.clip(max=NO_MATCH)), strict=True):
            if costs[row, column] < NO_MATCH:
                owners[column].append(left.pop(row))
        for track in left.values():
            expected = track.expected
            near = boxes.around(boxes.centre(expected), track.size + track.reach / 2)
            shares = boxes.area(boxes.intersection(near, found)) / boxes.area(expected)
            if track.solid and shares.max() > 0.5:
                owners[shares.argmax()].append(track)
        return owners


def _costs(
    tracks: list[Track], found: boxes.Boxes, looks: list[Histogram], farthest: float
) -> NDArray[np.float64]:
    """Tracks by blobs: how far apart they are in place, size and colour."""
    expected = np.array([track.expected for track in tracks])[:, None]
    reaches = np.array([[min(track.reach, farthest)] for track in tracks])
    distance = np.linalg.norm(boxes.centre(expected) - boxes.centre(found), axis=2) / reaches
    resized = np.abs(np.log(boxes.size(expected) / boxes.size(found))).sum(axis=2)
    unlike = 1 - np.sqrt([track.look for track in tracks]) @ np.sqrt(looks).T
    doubt = np.array([[(track.misses > 1) / 2 + (not track.confirmed)] for track in tracks])
    costs = distance**2 + resized + NO_MATCH * unlike + doubt
    # A thing that comes into view grows quickly. What lies on top of it is always a candidate.
    on_top = np.maximum(boxes.share_inside(expected, found), boxes.share_inside(found, expected))
    return np.asarray(np.where(on_top > 0.5, np.minimum(costs, NO_MATCH - 1 / (1 + costs)), costs))


def _is_scrap(blob: Blob, blobs: list[Blob]) -> bool:
    """Whether it lies against a much larger one, as a hand or a piece of shadow does."""
    found = np.array([each.box for each in blobs])
    near = boxes.around(boxes.centre(found), boxes.size(found) * (1 + 2 * WIDEST_CRACK))
    larger = boxes.area(found) > 4 * boxes.area(blob.box)
    return bool((larger & (boxes.area(boxes.intersection(near, blob.box)) > 0)).any())


def _share(blob: Blob, tracks: list[Track], frame: Pixels, seconds: float) -> bool:
    """Places the tracks within the blob, unless they prove to be parts of something larger."""
    placement = place(tracks, blob, frame)
    if placement.covered < 0.5:
        return False
    # Two that cover each other must not both be given up.
    front = max(tracks, key=lambda track: track.scale)
    for track, box, own in zip(tracks, placement.boxes, placement.own, strict=True):
        track.found_within(blob, box, seconds)
        hidden = own < LEAST_OWN and track is not front
        track.hidden_seconds = track.hidden_seconds + seconds if hidden else 0.0
    return True
