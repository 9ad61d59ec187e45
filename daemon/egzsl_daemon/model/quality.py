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
# The squared distance from every fine shot at which little else is left of it. A mislabelled shot
# is near another class's.
REMOTE = 0.45


def poor_shots(x: Floats, labels: Indexes, text: TextSource) -> Mask:
    """Always fewer than half of a class, so one that really is blurred keeps its shots."""
    poor = np.zeros(len(x), bool)
    if not len(x):
        return poor
    blur = x @ (text.encode(POOR).mean(axis=0) - text.encode(FINE).mean(axis=0)) * text.logit_scale
    for label in np.unique(labels):
        poor[labels == label] = blur[labels == label] > np.median(blur[labels == label]) + POORER
    fine = x[~poor]
    for row in np.flatnonzero(poor):
        poor[row] = 2 - 2 * np.max(fine @ x[row]) > REMOTE
    return poor
