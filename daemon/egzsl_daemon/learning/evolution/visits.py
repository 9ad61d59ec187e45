"""What a frame is worth beside a shot, where many frames show one visitor.

A hundred frames of one person say little more about people than one does. Counted in full, they
would make that person the class, and the next one would be missed.
"""

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.learning.evolution.pseudo_labels import Tracks
from egzsl_daemon.learning.experts import Sums

VISIT_FRAMES = 40
# The likeness of neighbours that chance and wrong labels explain.
CHANCE_LIKENESS = 0.05
# A class with few frames borrows this many frames' worth of the other classes' likeness.
BORROWED_FRAMES = 5


def frame_worth(tracks: Tracks, offsets: Floats, labels: Floats, shots: Sums) -> Floats:
    """By class, from 0 to 1: the inverse of Kish's design effect, with a visit as the cluster.

    Frames are alike if those next to each other in time differ from their class's shots in the
    same way. A class without shots has only its frames to go by, and counts them in full.
    """
    taught = shots.counts > 0
    if not tracks.stickiness or not taught.any():
        return np.ones_like(shots.counts)
    means = shots.sums / np.maximum(shots.counts, 1)[:, None]
    own = offsets - means[labels.argmax(axis=1)]
    shared = (own * (tracks.neighbours @ own)).sum(axis=1)
    most = (own**2).sum(axis=1) * tracks.neighbours.sum(axis=1)
    shared, most = shared @ labels * taught, most @ labels * taught
    borrowed = BORROWED_FRAMES / (labels.sum(axis=0) @ taught + 1)
    likeness = (shared + borrowed * shared.sum()) / (most + borrowed * most.sum() + 1e-9)
    likeness -= 1 / (
        shots.counts + 1
    )  # All of a class's frames share the error of its shots' mean.
    excess = np.maximum(likeness - CHANCE_LIKENESS, 0) * taught
    return np.asarray(1 / (1 + VISIT_FRAMES * excess), np.float32)
