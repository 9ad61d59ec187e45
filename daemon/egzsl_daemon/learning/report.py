"""How well a lesson went, judged on shots that the judging model has not seen."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.learning.linear import softmax
from egzsl_daemon.learning.taught import Taught

CHUNK = 2_000
LISTED = 20
SUSPECT_SCORE = 0.9


@dataclass(frozen=True)
class Review:
    accuracy: float | None
    """From 0 to 1. None until two classes have shots, and one of them has two."""
    class_accuracy: dict[str, float]
    confusions: list[tuple[str, str, int]]
    """True class id, answered class id and count, the commonest first."""
    suspects: list[tuple[str, str]]
    """Shots that look mislabelled, each with the id of the class that it looks like."""


def review(taught: Taught) -> Review:
    ids, curriculum = taught.class_ids, taught.curriculum
    # A model that knows the look of one class only gives that answer to all of its shots.
    if not taught.held_out or len(np.unique(curriculum.labels)) < 2:
        return Review(None, {}, [], [])
    rows, answered, confidence = map(np.concatenate, zip(*_verdicts(taught), strict=True))
    truth = curriculum.labels[rows]
    right = answered == truth
    wrong = np.flatnonzero(~right)
    pairs = Counter((ids[truth[i]], ids[answered[i]]) for i in wrong)
    suspects = sorted(wrong[confidence[wrong] > SUSPECT_SCORE], key=lambda i: -confidence[i])
    return Review(
        accuracy=float(right.mean()),
        class_accuracy={ids[c]: float(right[truth == c].mean()) for c in np.unique(truth)},
        confusions=[(*pair, count) for pair, count in pairs.most_common(LISTED)],
        suspects=[(curriculum.shot_ids[rows[i]], ids[answered[i]]) for i in suspects[:LISTED]],
    )


def _verdicts(taught: Taught) -> Iterator[tuple[Indexes, Indexes, Floats]]:
    """Held-out shots, the class that each is taken for, and that answer's score."""
    for held_out in taught.held_out:
        for start in range(0, len(held_out.fold.rows), CHUNK):
            rows = held_out.fold.rows[start : start + CHUNK]
            scores = softmax(held_out.model(taught.curriculum.embeddings[rows]))
            yield rows, scores.argmax(axis=1), scores.max(axis=1)
