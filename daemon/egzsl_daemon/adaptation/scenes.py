"""Views of one scene, which differ too much to be parked and still say nothing new.

Counted in full, the views of a common class's few scenes would fill other classes when balanced.
"""

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.gaussians import whitening
from egzsl_daemon.model.linear import unit

RIDGE = 3.0
# Looks with a greater cosine are likely, and surely, views of one scene.
SAME_SCENE, SURELY_SAME = 0.6, 0.75
# Comparing this many dimensions tells that well enough.
DIMENSIONS = 128
# A frame's sure views on average, from where they are chance to where scenes do come back.
CHANCE_VIEWS, REPEATED_VIEWS = 1.8, 2.6
CHUNK = 512


def looks_of(x: Floats, covariance: Floats, variance: float) -> Floats:
    """Unit rows for telling frames apart, in which what all frames share counts for little."""
    return unit((x - x.mean(axis=0)) @ whitening(covariance, RIDGE * variance))


def scene_shares(looks: Floats) -> Floats:
    """A weight for each frame, so that the views of a scene add up to one."""
    brief = unit(looks[:, :DIMENSIONS])
    counts = []
    for start in range(0, len(brief), CHUNK):
        cosines = brief[start : start + CHUNK] @ brief.T
        counts.append([(cosines > least).sum(axis=1) for least in (SAME_SCENE, SURELY_SAME)])
    likely, sure = np.concatenate(counts, axis=1)
    repeated = np.interp(sure.mean(), (CHANCE_VIEWS, REPEATED_VIEWS), (0, 1))
    return np.asarray(np.maximum(likely, 1) ** -repeated, np.float32)
