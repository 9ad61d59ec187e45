"""Soft labels for remembered frames, better than the answers that they start from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.linear import softmax, unit

SHARPENING = 1.5
# EGZSL's tau: a frame is kept if it is this confident, relative to the others of its class.
SELECTION = 0.5
NEIGHBOURS = 16
NEIGHBOUR_DECAY = 0.9
# Frames added to every class, so that the chance skew of a small sample is not corrected.
BALANCE_PADDING = 2


@dataclass(frozen=True)
class Tracks:
    """Each frame's neighbours in time on its own camera."""

    neighbours: sparse.csr_array
    stickiness: float
    """The chance that a frame shares its neighbours' class, beyond luck. 0 on a shuffled stream."""

    @classmethod
    def measure(cls, cameras: NDArray[np.int64], logits: Floats) -> Self:
        order = np.argsort(cameras, kind="stable")
        scores = softmax(logits[order])
        scores = unit(scores - scores.mean(axis=0))
        agreement = (scores[1:] * scores[:-1]).sum(axis=1) * (np.diff(cameras[order]) == 0)
        return cls.of(cameras, float(np.clip(3 * (agreement.mean() - 0.1), 0, 0.95)))

    @classmethod
    def of(cls, cameras: NDArray[np.int64], stickiness: float) -> Self:
        count, order = len(cameras), np.argsort(cameras, kind="stable")
        links = sparse.csr_array((count, count), dtype=np.float32)
        for gap in range(1, min(count, NEIGHBOURS + 1) if stickiness else 0):
            early, late = order[:-gap], order[gap:]
            weight = (1 - NEIGHBOUR_DECAY) / 2 * NEIGHBOUR_DECAY ** (gap - 1)
            weights = (cameras[early] == cameras[late]) * np.float32(weight)
            links += sparse.csr_array((weights, (early, late)), shape=links.shape)
        return cls(links + links.T, stickiness)

    def label(self, logits: Floats) -> Floats:
        """Sharpened scores, with the neighbours' scores as each frame's prior."""
        if self.stickiness:
            around = self.stickiness * (self.neighbours @ softmax(logits))
            logits = logits + np.log(around + (1 - self.stickiness) / logits.shape[1])
        return softmax(logits * np.float32(SHARPENING))


def select(labels: Floats) -> Floats:
    """EGZSL's data selection (equation 10), with each class's confidence taken over the frames."""
    best, confidence = labels.argmax(axis=1), labels.max(axis=1)
    usual = np.bincount(best, confidence)[best] / np.bincount(best)[best]
    return np.asarray(labels * (confidence > SELECTION * usual)[:, None], np.float32)


def balance(logits: Floats, firmness: Floats, weights: Floats) -> Floats:
    """Offsets that move the classes' shares toward equal: Sinkhorn's iteration, relaxed.

    They let a class that the taught model overlooks find its frames. They are for labelling only:
    in answers, they would punish every class that really is common.
    """
    count, classes = float(weights.sum()), logits.shape[1]
    offsets, scores = np.zeros(classes, np.float32), softmax(logits)
    for _ in range(8 if firmness.any() else 0):
        odds = np.exp(offsets)
        shares = odds * (weights / (scores @ odds) @ scores)
        excess = np.log((shares + BALANCE_PADDING) / (count / classes + BALANCE_PADDING))
        offsets -= firmness * excess + (1 - firmness) / 2 * offsets
    return offsets
