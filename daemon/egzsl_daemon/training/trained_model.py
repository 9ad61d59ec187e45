"""Everything that the labels log decides, ready to be swapped in whole."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import Any

import msgspec

from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.training_set import TrainingSet
from egzsl_daemon.model.validation import Validation
from egzsl_daemon.training.entries import Position
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.sessions import Session

Report = dict[str, Any]
LISTED = 20
NOT_VALIDATED = Validation(None, {}, [], [])


@dataclass(frozen=True)
class TrainedModel:
    label_state: LabelState
    base: BaseClassifier
    digest: str
    """Equal on all replicas that serve the same taught model."""
    validation: Validation
    reports: list[Report]
    """On the learning sessions that this replica saw end, oldest first."""
    labels_through: dict[int, int]
    labels_lost: int
    new_rollbacks: frozenset[Position] = frozenset()
    """Those that this replica has read since it started."""


def digest_of(training_set: TrainingSet, head: str) -> str:
    classes = [(c.id, c.name, c.description, c.background) for c in training_set.classes]
    facts: list[object] = [head, classes, training_set.shot_ids, training_set.labels.tolist()]
    if any(training_set.views):
        facts.append([view and (view.camera, view.taken_at) for view in training_set.views])
    if head == "ios":  # the linear head does not depend on where sessions end
        facts += [training_set.sessions.tolist(), training_set.closed_sessions]
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:8]


def report_on(
    session: Session,
    label_state: LabelState,
    before: float | None = None,
    after: Validation = NOT_VALIDATED,
) -> Report:
    """What a learning session changed, in class names, ready for JSON."""

    def name(class_id: str) -> str:
        return label_state.classes[class_id].name

    changes = session.changes
    served = [change for change in changes if change.class_id in label_state.classes]
    # A class that --classes names is in session 0, and was served before.
    added = [
        name(c.class_id)
        for c in served
        if c.added_class and label_state.classes[c.class_id].session
    ]
    first = {change.shot: change for change in reversed(changes) if change.shot}.values()
    moved = [c for c in first if not (c.earlier and c.earlier.class_id == c.class_id)]
    taken_from = Counter(change.taken_from for change in moved if change.taken_from)
    return {
        "session": session.number,
        "lesson": session.lesson,
        "timestamp": next((c.entry.timestamp or c.entry.clock // 1000 for c in changes), 0),
        "through": {str(partition): offset for partition, offset in session.through.items()},
        "classes": list(dict.fromkeys(name(change.class_id) for change in served))[:LISTED],
        "classes_added": len(added),
        "first_classes_added": added[:LISTED],
        "shots_added": len(moved) - taken_from.total(),
        "shots_given_a_camera": len(first) - len(moved),
        "shots_relabelled": taken_from.total(),
        "taken_from": dict(taken_from.most_common(LISTED)),
        "accuracy_before": before,
        "accuracy_after": after.accuracy,
        "confusions": [
            {"label": name(true), "answered": name(answered), "count": count}
            for true, answered, count in after.confusions[:LISTED]
        ],
        "set_aside": list(after.poor[:LISTED]),
        "advice": list(after.advice),
        "suspects": [
            {
                "shot": shot,
                "label": name(label_state.shots[shot].class_id),
                "looks_like": name(other),
            }
            for shot, other in after.suspects[:LISTED]
        ],
    }
