"""Text logits plus a Gaussian classifier with one shared covariance."""

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.learning.linear import Linear


def fit(names: Floats, scale: float, x: Floats, labels: Indexes) -> Linear:
    classes, dimension = names.shape
    if not len(x):
        return Linear(names * np.float32(scale), np.zeros(classes, np.float32))
    centre, names = x.mean(axis=0), names - names.mean(axis=0)
    total = float(((x - centre) ** 2).sum(axis=1).mean()) + 1e-6
    sums = np.zeros_like(names)
    np.add.at(sums, labels, x - centre)
    counts = np.bincount(labels, minlength=classes)[:, None]
    means = (sums + 2 * min(0.3, total) * names) / (counts + 2)
    within = x - centre - means[labels]
    sphere = np.eye(dimension) * float((within**2).mean() + 1e-9)
    covariance = (within.T @ within + 256 * sphere) / (len(x) + 256)
    gaussian = 0.15 * np.linalg.solve(covariance, means.T).T
    weights = gaussian + scale * names
    bias = -weights @ centre - 0.5 * (gaussian * means).sum(axis=1)
    return Linear(weights.astype(np.float32), bias.astype(np.float32))
