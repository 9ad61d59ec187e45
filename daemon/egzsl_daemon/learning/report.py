"""How well a lesson went, judged on shots that the judging model has not seen."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.learning.linear import softmax
from egzsl_daemon.learning.sketch import fit
from egzsl_daemon.learning.taught import Taught

LISTED = 20
SUSPECT_SCORE = 0.9


@dataclass(frozen=True)
class Review:
    accuracy: float | None
    """From 0 to 1. None until some class has two shots."""
    class_accuracy: dict[str, float]
    confusions: list[tuple[str, str, int]]
    """True class id, answered class id and count, the commonest first."""
    suspects: list[tuple[str, str]]
    """Shots that look mislabelled, each with the id of the class that it looks like."""


def review(taught: Taught) -> Review:
    ids, curriculum = taught.class_ids, taught.curriculum
    x, labels = curriculum.embeddings, curriculum.labels
    rows = np.flatnonzero(np.bincount(labels)[labels] > 1)
    if not len(rows):
        return Review(None, {}, [], [])
    fold = np.argsort(np.argsort(labels, kind="stable")) % 5
    logits = np.zeros((len(x), len(ids)), np.float32)
    for out in (fold == k for k in range(5)):
        logits[out] = fit(taught.names, taught.logit_scale, x[~out], labels[~out])(x[out])
    scores, truth = softmax(logits[rows]), labels[rows]
    answered, confidence = scores.argmax(axis=1), scores.max(axis=1)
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
