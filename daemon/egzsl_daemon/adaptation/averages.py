"""Each class's exponential moving average of the frames that are labelled with it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from egzsl_daemon.arrays import Floats


@dataclass(frozen=True)
class MovingAverages:
    counts: Floats
    sums: Floats
    momentum: float

    @classmethod
    def empty(cls, classes: int, dimension: int, momentum: float) -> Self:
        sums = np.zeros((classes, dimension), np.float32)
        return cls(np.zeros(classes, np.float32), sums, momentum)

    def after(self, x: Floats, labels: Floats, weights: Floats) -> Self:
        """With these frames added, oldest first. How a stream is cut into calls changes nothing.

        A frame ages with each later frame of its class, whatever the `weights` (N x 1) of either.
        """
        added = labels.sum(axis=0)
        shares = labels * weights * self.momentum ** (added - np.cumsum(labels, axis=0))
        decay = self.momentum**added
        counts = decay * self.counts + shares.sum(axis=0)
        return replace(self, counts=counts, sums=decay[:, None] * self.sums + shares.T @ x)
