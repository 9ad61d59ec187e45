"""The shots that a camera's frames are compared with, patch by patch."""

from collections.abc import Sequence

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.model.cameras.patches import PatchBank, Patches, foreground, worst
from egzsl_daemon.model.cameras.threshold import Threshold

# It bounds the time of a frame, however many shots there are.
REFERENCES = 24


class References:
    def __init__(self, shots: Sequence[Patches], labels: Indexes, centred: bool) -> None:
        tokens = [shot.tokens() for shot in shots]
        chosen, distances = _choose(tokens)
        self.bank = PatchBank([tokens[i] for i in chosen])
        # Shots x references. No shot is compared with itself.
        others = np.arange(len(shots))[:, None] != chosen
        held_out = [each[rest] for each, rest in zip(distances, others, strict=True)]
        windows = [shot.window() if centred else None for shot in shots]
        self.foregrounds = np.stack(list(map(foreground, tokens, held_out, windows, strict=True)))
        self.thresholds: list[Threshold] = []
        for label in range(labels.max() + 1):
            rows, own = np.flatnonzero(labels == label), labels[chosen] == label
            classmates = [distances[row][own & others[row]] for row in rows]
            self.thresholds.append(
                Threshold.fit(classmates, [distances[row][~own] for row in rows])
            )


def _choose(shots: Sequence[Floats]) -> tuple[Indexes, list[Floats]]:
    """Greedily, the shot that those so far explain worst. Also each shot's distances to them."""
    chosen: list[int] = []
    distances = [np.empty((0, len(tokens)), np.float32) for tokens in shots]
    for _ in range(min(REFERENCES, len(shots))):
        scores = np.array([worst(each.min(axis=0, initial=2)) for each in distances])
        scores[chosen] = -1
        chosen.append(int(scores.argmax()))
        bank = PatchBank([shots[chosen[-1]]])
        for i, tokens in enumerate(shots):
            distances[i] = np.vstack([distances[i], bank.distances(tokens)])
    return np.array(chosen), distances
