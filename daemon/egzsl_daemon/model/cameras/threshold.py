"""The patch distance from which a picture is anomalous. The constants are cosine distances."""

from collections import deque

import numpy as np

from egzsl_daemon.arrays import Floats

# Held-out shots have twins and so lie too near. Two shots on their own differ more like frames do.
PAIR_QUANTILE, HELD_OUT_QUANTILE = 0.7, 0.9
# Unrelated things lie only a little further apart than this.
CEILING = 0.67
# Noise alone reaches the first on a still camera, and the second on one that shakes.
STILL, RESTLESS = 0.45, 0.55
# The calmest tenth of the frames shows which, even while most frames are anomalous.
CALM_QUANTILE, CALM_MARGIN = 0.1, 1.65
WINDOW, LEAST_FRAMES = 256, 5


def shot_threshold(pairs: Floats, held_out: Floats) -> float:
    """From a class's scores against one other shot of it at a time, and against all references."""
    if not len(pairs):
        return CEILING
    by_pairs = min(float(np.quantile(pairs, PAIR_QUANTILE)), CEILING)
    return max(by_pairs, float(np.quantile(held_out, HELD_OUT_QUANTILE)))


class NoiseFloor:
    """The least threshold for one camera, from its latest frames."""

    def __init__(self) -> None:
        self._scores: deque[float] = deque(maxlen=WINDOW)
        self.level = STILL

    def add(self, score: float) -> None:
        self._scores.append(score)
        if len(self._scores) >= LEAST_FRAMES:
            calm = sorted(self._scores)[int(CALM_QUANTILE * len(self._scores))]
            self.level = min(max(CALM_MARGIN * calm, STILL), RESTLESS)
