"""Everything that the labels log decides, ready to be swapped in whole."""

import hashlib
from dataclasses import dataclass
from typing import Any

import msgspec

from egzsl_daemon.learning.curriculum import Curriculum
from egzsl_daemon.learning.report import Review
from egzsl_daemon.learning.taught import Taught
from egzsl_daemon.lessons.syllabus import Session, Syllabus

Report = dict[str, Any]
LISTED = 20


@dataclass(frozen=True)
class Lesson:
    syllabus: Syllabus
    taught: Taught
    digest: str
    """Equal on all replicas that serve the same taught model."""
    review: Review
    reports: list[Report]
    """On the learning sessions that this replica saw end, oldest first."""
    labels_through: dict[int, int]
    labels_lost: int


def digest_of(curriculum: Curriculum, head: str) -> str:
    classes = [(c.id, c.name, c.description, c.background) for c in curriculum.classes]
    facts: list[object] = [head, classes, curriculum.shot_ids, curriculum.labels.tolist()]
    if head == "ios":  # the linear head does not depend on where sessions end
        facts += [curriculum.sessions.tolist(), curriculum.closed_sessions]
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:8]


def report_on(session: Session, syllabus: Syllabus, before: float | None, after: Review) -> Report:
    """What a learning session changed, in class names, ready for JSON."""

    def name(class_id: str) -> str:
        return syllabus.classes[class_id].name

    added = [name(class_id) for class_id in session.classes if class_id in syllabus.classes]
    moved = sum(earlier is not None for earlier in session.shots.values())
    return {
        "session": session.number,
        "timestamp": session.timestamp,
        "through": {str(partition): offset for partition, offset in session.through.items()},
        "classes_added": len(added),
        "first_classes_added": added[:LISTED],
        "shots_added": len(session.shots) - moved,
        "shots_relabelled": moved,
        "accuracy_before": before,
        "accuracy_after": after.accuracy,
        "confusions": [
            {"label": name(true), "answered": name(answered), "count": count}
            for true, answered, count in after.confusions[:LISTED]
        ],
        "suspects": [
            {"shot": shot, "label": name(syllabus.shots[shot].class_id), "looks_like": name(other)}
            for shot, other in after.suspects[:LISTED]
        ],
    }
