"""Classes as Gaussians with one shared covariance, from few examples.

Teaching fits them to shots, and evolution to shots and pseudo-labelled frames.
"""

import numpy as np
from scipy.linalg import cholesky, lapack

from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.linear import Linear

# How much of a class mean's prior variance it shares with classes of similar names.
SHARED = 0.6
# Noise inflates some means more than others. 1 would give all of them the same length.
LEVELLING = 0.55


def posterior_means(
    kernel_factors: Floats, counts: Floats, sums: Floats, strength: float
) -> tuple[Floats, Floats]:
    """Each class's mean, and the share of its prior variance that is left: its doubt.

    A Gaussian process over classes, around zero and worth `strength` examples. A class with few
    examples or none borrows from those with similar names, and so is not swallowed by them.
    """
    own, shared = (1 - SHARED) / strength, kernel_factors * np.float32(np.sqrt(SHARED / strength))
    unexplained = 1 / (1 + own * counts)
    precision = np.eye(shared.shape[1], dtype=np.float32) + shared.T * counts * unexplained @ shared
    gain = shared @ np.linalg.inv(precision)
    borrowed = gain @ (shared.T * unexplained @ sums)
    variance = own * unexplained + unexplained**2 * (gain * shared).sum(axis=1)
    posterior_variance = variance / (own + (shared**2).sum(axis=1))
    return np.asarray(
        (borrowed + own * sums) * unexplained[:, None], np.float32
    ), posterior_variance


def whitening(covariance: Floats, ridge: float) -> Floats:
    """The matrix that, multiplied from the right, makes `covariance + ridge` the identity."""
    padded = covariance + np.eye(len(covariance), dtype=np.float32) * np.float32(ridge)
    inverse, _ = lapack.strtri(cholesky(padded, check_finite=False))
    return np.asarray(inverse, np.float32)


def discriminant(means: Floats, centre: Floats, whiten: Floats) -> Linear:
    """Each class's log-likelihood, less a term that all share. `means` are from `centre`."""
    white = means @ whiten
    lengths = (white**2).sum(axis=1)
    typical = lengths.mean() + np.float32(1e-12)
    white /= ((lengths / typical + 0.1) / 1.1)[:, None] ** (LEVELLING / 2)
    weights = white @ whiten.T
    return Linear(weights, -weights @ centre - (white**2).sum(axis=1) / 2)
