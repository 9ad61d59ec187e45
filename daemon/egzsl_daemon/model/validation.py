"""How well a lesson went, judged on shots that the judging model has not seen."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes, Mask
from egzsl_daemon.model.advice import advise
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.linear import softmax

CHUNK = 2_000
LISTED = 20
SUSPECT_SCORE = 0.9


@dataclass(frozen=True)
class Validation:
    accuracy: float | None
    """From 0 to 1. None while no shot can be held out fairly from two classes or more."""
    class_accuracy: dict[str, float]
    confusions: list[tuple[str, str, int]]
    """True class id, answered class id and count, the commonest first."""
    suspects: list[tuple[str, str]]
    """Shots that look mislabelled, each with the id of the class that it looks like."""
    poor: tuple[str, ...] = ()
    """Shots that were set aside as too blurred or small."""
    advice: tuple[str, ...] = ()
    """Sentences on what cannot be known, and on which shots would help."""


def validate(base: BaseClassifier) -> Validation:
    ids, training_set, advice = base.class_ids, base.training_set, tuple(advise(base))[:LISTED]
    # A model that knows the look of one class only gives that answer to all of its shots.
    if not base.held_out or len(np.unique(training_set.labels)) < 2:
        return Validation(None, {}, [], [], base.poor, advice)
    truth, (answered, confidence, counted) = training_set.labels, _held_out_answers(base)
    right = answered == truth
    doubtful = np.flatnonzero(~right & (confidence > SUSPECT_SCORE))
    suspects = sorted(doubtful, key=lambda row: -confidence[row])[:LISTED]
    pairs = Counter((ids[truth[i]], ids[answered[i]]) for i in np.flatnonzero(counted & ~right))
    return Validation(
        accuracy=float(right[counted].mean()) if counted.any() else None,
        class_accuracy={
            ids[c]: float(right[counted & (truth == c)].mean()) for c in np.unique(truth[counted])
        },
        confusions=[(*pair, count) for pair, count in pairs.most_common(LISTED)],
        suspects=[(training_set.shot_ids[row], ids[answered[row]]) for row in suspects],
        poor=base.poor,
        advice=advice,
    )


def _held_out_answers(base: BaseClassifier) -> tuple[Indexes, Floats, Mask]:
    """The class that each shot is taken for, that answer's score, and whether it is a fair test."""
    shots = base.training_set
    answered, confidence = np.zeros_like(shots.labels), np.zeros(len(shots.labels), np.float32)
    for held_out in base.held_out:
        for start in range(0, len(held_out.fold.rows), CHUNK):
            rows = held_out.fold.rows[start : start + CHUNK]
            scores = softmax(held_out.model(shots.embeddings[rows]))
            answered[rows], confidence[rows] = scores.argmax(axis=1), scores.max(axis=1)
    counted = confidence > 0
    # Among its twins a camera's shot is always right, so it counts only without its whole visit.
    counted[[row for row, view in enumerate(shots.views) if view and view.patches]] = False
    row_of = {shot: row for row, shot in enumerate(shots.shot_ids)}
    for head in (head for head in base.cameras.distinct if len(head.classes) > 1):
        rows = np.array([row_of[shot] for shot in head.shot_ids])
        fair = ~np.isnan(head.logits_by_visit[:, 0])
        scores = softmax(np.where(fair[:, None], head.logits_by_visit, head.held_out_logits))
        answered[rows], confidence[rows] = head.classes[scores.argmax(axis=1)], scores.max(axis=1)
        counted[rows] = fair
    return answered, confidence, counted
