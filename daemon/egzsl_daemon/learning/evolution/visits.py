"""What a frame is worth beside a shot, where many frames show one visitor.

A hundred frames of one person say little more about people than one does. Counted in full, they
would make that person the class, and the next one would be missed.
"""

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.learning.curriculum import Curriculum
from egzsl_daemon.learning.evolution.pseudo_labels import Tracks
from egzsl_daemon.learning.experts import Sums

# A visit is taken to be this many frames, or this share of its class's frames if that is less.
VISIT_FRAMES, VISIT_SHARE = 40, 0.25
# The likeness of neighbours that chance and wrong labels explain.
CHANCE_LIKENESS = 0.05
# A class with few frames borrows this many frames' worth of the other classes' likeness.
BORROWED_FRAMES = 5


def frame_worth(
    tracks: Tracks, x: Floats, labels: Floats, curriculum: Curriculum, shots: Sums
) -> Floats:
    """By class, from 0 to 1: the shots' design effect (Kish) over that of the frames.

    A class without shots has only its frames to go by, and counts them in full.
    """
    if not tracks.stickiness or not shots.counts.any():
        return np.ones_like(shots.counts)
    labels = labels * (shots.counts > 0)
    count, frames = np.maximum(shots.counts, 1), labels.sum(axis=0)
    means = shots.origin + shots.sums / count[:, None]
    own = x - means[labels.argmax(axis=1)]
    squares = (own**2).sum(axis=1)

    # Frames are alike if neighbours in time differ from their class's shots in the same way.
    shared = (own * (tracks.neighbours @ own)).sum(axis=1) @ labels
    most = squares * tracks.neighbours.sum(axis=1) @ labels
    borrowed = BORROWED_FRAMES / (frames.sum() + 1)
    likeness = (shared + borrowed * shared.sum()) / (most + borrowed * most.sum() + 1e-9)
    likeness -= 1 / (count + 1) + CHANCE_LIKENESS  # All share the error of the shots' mean.
    visit = np.minimum(VISIT_FRAMES, VISIT_SHARE * frames)

    # Shots that vary less than the frames do come from one visit themselves.
    shot_squares = ((curriculum.embeddings - means[curriculum.labels]) ** 2).sum(axis=1)
    spread = np.bincount(curriculum.labels, shot_squares, len(count)) / np.maximum(count - 1, 1)
    usual = squares @ labels / (frames + 1e-6) * count / (count + 1)
    shot_likeness = np.maximum(1 - spread / (usual + 1e-9), 0)

    worth = (1 + (count - 1) * shot_likeness) / (1 + visit * np.maximum(likeness, 0))
    return np.asarray(np.minimum(worth, 1), np.float32)
