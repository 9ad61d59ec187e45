"""Distances to class means, in which the ways that shots of one class differ count for less."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes

# Added to every squared distance, so that a copy of a class's only shot is not infinitely sure.
_LEAST_DISTANCE = 1e-3


@dataclass(frozen=True)
class Prototypes:
    means: Floats
    axes: Floats
    """The directions in which shots of one class vary, each scaled by how far it is discounted."""

    @classmethod
    def fit(cls, x: Floats, labels: Indexes) -> Self:
        """`labels` count from 0, and leave none out."""
        means = np.stack([x[labels == c].mean(axis=0) for c in range(labels.max() + 1)])
        _, sizes, axes = np.linalg.svd(x - means[labels], full_matrices=False)
        variances = sizes**2
        discount = variances / (variances + variances.mean() + 1e-12)
        return cls(means, axes * np.sqrt(discount)[:, None])

    def logits(self, x: Floats) -> Floats:
        """N x C. Heavy-tailed, as in Student's t, so a frame far from all is sure of none."""
        offsets = x[:, None] - self.means
        along = (x @ self.axes.T)[:, None] - self.means @ self.axes.T
        squares = (offsets**2).sum(axis=2) - (along**2).sum(axis=2)
        return np.asarray(-np.log(np.maximum(squares, 0) + _LEAST_DISTANCE), np.float32)
