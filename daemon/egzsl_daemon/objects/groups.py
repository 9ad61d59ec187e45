"""Things that touch make one blob. Each keeps its size, and goes where its colours are."""

from typing import NamedTuple

import cv2
import numpy as np

from egzsl_daemon.arrays import Floats, Pixels
from egzsl_daemon.objects import boxes
from egzsl_daemon.objects.blobs import Blob
from egzsl_daemon.objects.boxes import Boxes
from egzsl_daemon.objects.track import COLOURS, Track, colours_of

INERTIA = 0.1
"""What it costs to stray by a track's reach, where a box full of foreground earns 1."""


class Placement(NamedTuple):
    boxes: Boxes
    own: list[float]
    """The share of each box that is foreground which no other box covers."""
    covered: float
    """The share of the blob that lies in any box."""


def place(tracks: list[Track], blob: Blob, frame: Pixels) -> Placement:
    colours, mask = colours_of(frame[boxes.window(blob.box)]), blob.mask.astype(np.float32)
    looks = np.array([track.look[:COLOURS] + track.look[COLOURS:] for track in tracks]) + 1e-3
    claims = (looks / looks.sum(axis=0)).astype(np.float32)
    corner = np.tile(blob.box[:2], 2)
    expected = np.array(
        [_within(track.expected - corner, boxes.size(blob.box)) for track in tracks]
    )
    placed, own = expected.copy(), [0.0] * len(tracks)

    def uncovered(by: Boxes) -> Floats:
        rest = mask.copy()
        for box in by:
            rest[boxes.window(box)] = 0
        return rest

    for _ in range(2):  # The second round lets the first ones answer the moves of the rest.
        for row, track in enumerate(tracks):
            rest = uncovered(np.delete(placed, row, axis=0))
            if not track.steady:
                placed[row] = _best(rest + mask * claims[row][colours], expected[row], track.reach)
            own[row] = float(rest[boxes.window(placed[row])].mean())
    return Placement(placed + corner, own, float(1 - uncovered(placed).sum() / mask.sum()))


def _within(box: Boxes, room: Boxes) -> Boxes:
    sides = np.clip(np.rint(boxes.size(box)), 1, room)
    corner = np.rint(np.clip(boxes.centre(box) - sides / 2, 0, room - sides))
    return np.concatenate([corner, corner + sides])


def _best(worth: Floats, expected: Boxes, reach: float) -> Boxes:
    """The box of the expected size that holds the most, and is not far off."""
    width, height = boxes.size(expected).astype(int)
    sums = cv2.integral(worth)
    sums = sums[height:] - sums[:-height]
    means = (sums[:, width:] - sums[:, :-width]) / (width * height)
    rows, columns = np.indices(means.shape, sparse=True)
    strayed = ((columns - expected[0]) ** 2 + (rows - expected[1]) ** 2) / reach**2
    top, left = np.unravel_index((means - INERTIA * strayed).argmax(), means.shape)
    return np.array([left, top, left + width, top + height], float)
