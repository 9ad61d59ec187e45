"""The patch distance from which a picture is anomalous.

Shaking, noise and a change of light move every patch away from the shots, while a new thing moves
only those that show it. So the threshold rises with a picture's *drift*, which is how far its
least changed patches lie from the shots.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.cameras.patches import worst

# Held-out shots have twins and so lie too near. Two shots on their own differ more like frames do.
PAIR_QUANTILE, HELD_OUT_QUANTILE = 0.7, 0.9
# Unrelated things lie only a little further apart than this cosine distance.
CEILING = 0.67
# Noise alone reaches the first on a still camera, and the second on one that shakes.
STILL, RESTLESS = 0.4, 0.6
# A thing that covers less than three quarters of the picture adds little to its drift.
DRIFT_QUANTILE = 0.25
# The worst patches move this many times as far as the least changed ones.
DRIFT_GAIN = 2


@dataclass(frozen=True)
class Threshold:
    """For one class of one camera."""

    by_shots: float
    usual_drift: float

    @classmethod
    def fit(cls, classmates: Sequence[Floats], other_classes: Sequence[Floats]) -> Self:
        """Each has an array for every shot of the class: references x patches, without itself."""
        held_out = [
            np.vstack(both).min(axis=0) for both in zip(classmates, other_classes, strict=True)
        ]
        usual_drift = float(np.median([_drift(distances) for distances in held_out]))
        if not len(pairs := np.concatenate([worst(each) for each in classmates])):
            return cls(CEILING, usual_drift)
        by_pairs = min(float(np.quantile(pairs, PAIR_QUANTILE)), CEILING)
        by_held_out = float(np.quantile([worst(each) for each in held_out], HELD_OUT_QUANTILE))
        # A thing will come in poses that its shots do not show, which the empty scene will not.
        least = RESTLESS if _shows_a_thing(other_classes) else STILL
        return cls(max(by_pairs, by_held_out, least), usual_drift)

    def for_picture(self, distances: Floats) -> float:
        noise = STILL + DRIFT_GAIN * (_drift(distances) - self.usual_drift)
        return max(self.by_shots, min(noise, RESTLESS))


def _shows_a_thing(other_classes: Sequence[Floats]) -> bool:
    """Whether a class's shots hold something that no other class's do."""
    scores = [worst(each.min(axis=0)) for each in other_classes if len(each)]
    return bool(scores) and bool(np.median(scores) > STILL)


def _drift(distances: Floats) -> float:
    return float(np.sort(distances)[int(DRIFT_QUANTILE * len(distances))])
