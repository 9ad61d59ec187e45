"""Soft labels for the replay buffer's frames, better than the answers that they start from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.linear import softmax, unit


@dataclass(frozen=True)
class TemporalPrior:
    """Where a camera's frames come in runs, a frame is likely of its neighbours' class."""

    neighbours: sparse.coo_array
    """N x N. It averages over each frame's neighbours in time on its own camera."""
    stickiness: float

    @classmethod
    def of(cls, cameras: NDArray[np.int64], stickiness: float, window: int) -> Self:
        order = np.argsort(cameras, kind="stable")
        pairs = [(order[:-gap], order[gap:]) for gap in range(1, window + 1)]
        earlier, later = np.concatenate(pairs, axis=1)
        rows, columns = np.append(earlier, later), np.append(later, earlier)
        weights = (cameras[rows] == cameras[columns]) / np.float32(2 * window)
        return cls(sparse.coo_array((weights, (rows, columns)), (len(order),) * 2), stickiness)

    def apply(self, logits: Floats) -> Floats:
        if not self.stickiness:
            return logits
        around = self.stickiness * (self.neighbours @ softmax(logits))
        prior = np.log(around + (1 - self.stickiness) / logits.shape[1])
        return np.asarray(logits + prior, np.float32)


def measure_stickiness(cameras: NDArray[np.int64], logits: Floats) -> float:
    """The chance that a frame shares its neighbours' class, beyond luck. 0 on a shuffled stream."""
    order = np.argsort(cameras, kind="stable")
    scores = softmax(logits[order])
    scores = unit(scores - scores.mean(axis=0))
    agreement = (scores[1:] * scores[:-1]).sum(axis=1) * (np.diff(cameras[order]) == 0)
    # The scores are noisy, so even frames of one class agree only in part.
    return float(np.clip(3 * (agreement.mean() - 0.1), 0, 0.95))


def balance(logits: Floats, strength: Floats, votes: Floats) -> Floats:
    """Offsets that move the classes' shares toward equal: Sinkhorn's iteration, relaxed.

    They let a class that the base classifier overlooks find its frames. They are for labelling
    only: in answers, they would punish every class that really is common.
    """
    offsets, scores = np.zeros(logits.shape[1], np.float32), softmax(logits)
    for _ in range(8 if strength.any() else 0):
        odds = np.exp(offsets)
        counts = odds * (np.divide(votes, scores @ odds) @ scores)
        offsets -= strength * log_ratio_to_mean(counts) + (1 - strength) / 2 * offsets
    return offsets


def log_ratio_to_mean(counts: Floats) -> Floats:
    """Smoothed, so that the chance skew of a small sample counts for little."""
    return np.asarray(np.log((counts + 2) / (counts.mean() + 2)), np.float32)


def count_votes(logits: Floats) -> Floats:
    return np.bincount(logits.argmax(axis=1), minlength=logits.shape[1]).astype(np.float32)
