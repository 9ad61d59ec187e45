"""Shots that are so blurred or small that they would teach the blur, and not the class."""

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes, Mask
from egzsl_daemon.model.names import TextSource

POOR = (
    "a blurry photo.",
    "a pixelated photo.",
    "a low resolution photo.",
    "an out of focus photo.",
)
FINE = ("a photo.", "a sharp photo.")
# In logits: how much poorer than its class's median a shot must look.
POORER = 2.0
# The squared distance from every fine shot of its class at which little else is left of it.
REMOTE = 0.45


def poor_shots(x: Floats, labels: Indexes, text: TextSource) -> Mask:
    """Always fewer than half of a class, so one that really is blurred keeps its shots."""
    poor = np.zeros(len(x), bool)
    if not len(x):
        return poor
    blur = x @ (text.encode(POOR).mean(axis=0) - text.encode(FINE).mean(axis=0)) * text.logit_scale
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        doubtful = blur[rows] > np.median(blur[rows]) + POORER
        nearest = (x[rows[doubtful]] @ x[rows[~doubtful]].T).max(axis=1)
        poor[rows[doubtful]] = 2 - 2 * nearest > REMOTE
    return poor
