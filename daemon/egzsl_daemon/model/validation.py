"""How well a lesson went, judged on shots that the judging model has not seen."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.linear import softmax

CHUNK = 2_000
LISTED = 20
SUSPECT_SCORE = 0.9


@dataclass(frozen=True)
class Validation:
    accuracy: float | None
    """From 0 to 1. None until two classes have shots, and one of them has two."""
    class_accuracy: dict[str, float]
    confusions: list[tuple[str, str, int]]
    """True class id, answered class id and count, the commonest first."""
    suspects: list[tuple[str, str]]
    """Shots that look mislabelled, each with the id of the class that it looks like."""


def validate(base: BaseClassifier) -> Validation:
    ids, training_set = base.class_ids, base.training_set
    # A model that knows the look of one class only gives that answer to all of its shots.
    if not base.held_out or len(np.unique(training_set.labels)) < 2:
        return Validation(None, {}, [], [])
    rows, answered, confidence = map(np.concatenate, zip(*_verdicts(base), strict=True))
    truth = training_set.labels[rows]
    right = answered == truth
    wrong = np.flatnonzero(~right)
    pairs = Counter((ids[truth[i]], ids[answered[i]]) for i in wrong)
    suspects = sorted(wrong[confidence[wrong] > SUSPECT_SCORE], key=lambda i: -confidence[i])
    return Validation(
        accuracy=float(right.mean()),
        class_accuracy={ids[c]: float(right[truth == c].mean()) for c in np.unique(truth)},
        confusions=[(*pair, count) for pair, count in pairs.most_common(LISTED)],
        suspects=[(training_set.shot_ids[rows[i]], ids[answered[i]]) for i in suspects[:LISTED]],
    )


def _verdicts(base: BaseClassifier) -> Iterator[tuple[Indexes, Indexes, Floats]]:
    """Held-out shots, the class that each is taken for, and that answer's score."""
    for held_out in base.held_out:
        for start in range(0, len(held_out.fold.rows), CHUNK):
            rows = held_out.fold.rows[start : start + CHUNK]
            scores = softmax(held_out.model(base.training_set.embeddings[rows]))
            yield rows, scores.argmax(axis=1), scores.max(axis=1)
