"""What a frame is worth beside a shot, where many frames show one visitor.

A hundred frames of one person say little more about people than one does. Counted in full, they
would make that person the class, and the next one would be missed.
"""

from functools import cached_property

import numpy as np

from egzsl_daemon.adaptation.pseudo_labels import Tracks
from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.experts import Sums
from egzsl_daemon.model.training_set import TrainingSet

# A visit is taken to be this many frames, or this share of its class's frames if that is less.
VISIT_FRAMES, VISIT_SHARE = 40, 0.25
# The likeness of neighbours that chance and wrong labels explain.
CHANCE_LIKENESS = 0.05
# A class with few frames borrows this many frames' worth of the other classes' likeness.
BORROWED_FRAMES = 5
# A visit is news once it adds this many frames to its class, and this share of them.
NEWS_FRAMES, NEWS_SHARE = 32, 0.3


class Visits:
    """Frames are alike if neighbours in time differ from their class's shots in the same way.

    A class without shots has only its frames to go by, and counts them in full.
    """

    def __init__(
        self, training_set: TrainingSet, shots: Sums, tracks: Tracks, x: Floats, labels: Floats
    ) -> None:
        self._has_shots, self._shots = shots.counts > 0, np.maximum(shots.counts, 1)
        self._means = shots.origin + shots.sums / self._shots[:, None]
        self._training_set = training_set
        self._totals = np.zeros((4, len(self._shots)))
        self.add(tracks, x, labels, len(x))
        self._first_frames = self._totals[0].copy()

    @property
    def news(self) -> bool:
        """Whether visits that were added later have become much of some class."""
        frames = self._totals[0]
        grown = frames - self._first_frames >= np.maximum(NEWS_FRAMES, NEWS_SHARE * frames)
        return bool(grown.any() and (self.frame_worth()[grown] < 1).any())

    def add(self, tracks: Tracks, x: Floats, labels: Floats, new: int) -> None:
        """Count the last `new` frames. The others are their neighbours."""
        if tracks.stickiness and self._has_shots.any():
            own = x - self._means[labels.argmax(axis=1)]
            squares, shared = (own**2).sum(axis=1), (own * (tracks.neighbours @ own)).sum(axis=1)
            most = squares * tracks.neighbours.sum(axis=1)
            by_frame = np.stack([np.ones_like(squares), squares, shared, most])
            self._totals += by_frame[:, -new:] @ labels[-new:] * self._has_shots

    def frame_worth(self) -> Floats:
        """By class, from 0 to 1: the shots' design effect (Kish) over that of the frames."""
        shots, (frames, squares, shared, most) = self._shots, self._totals
        if not frames.any():
            return np.ones_like(shots)
        borrowed = BORROWED_FRAMES / (frames.sum() + 1)
        likeness = (shared + borrowed * shared.sum()) / (most + borrowed * most.sum() + 1e-9)
        likeness -= 1 / (shots + 1) + CHANCE_LIKENESS  # All share the error of the shots' mean.
        visit = np.minimum(VISIT_FRAMES, VISIT_SHARE * frames)

        # Shots that vary less than the frames do come from one visit themselves.
        spread = squares / (frames + 1e-6) * shots / (shots + 1)
        shot_likeness = np.maximum(1 - self._shot_spread / (spread + 1e-9), 0)

        worth = (1 + (shots - 1) * shot_likeness) / (1 + visit * np.maximum(likeness, 0))
        return np.asarray(np.minimum(worth, 1), np.float32)

    @cached_property
    def _shot_spread(self) -> Floats:
        """It reads every shot, which a stream without runs never needs."""
        embeddings, labels = self._training_set.embeddings, self._training_set.labels
        squares = ((embeddings - self._means[labels]) ** 2).sum(axis=1)
        scatter = np.bincount(labels, squares, len(self._shots))
        return np.asarray(scatter / np.maximum(self._shots - 1, 1))
