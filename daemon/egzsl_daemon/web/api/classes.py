"""What has been taught."""

from collections import defaultdict

import numpy as np
from starlette.exceptions import HTTPException

from egzsl_daemon.lessons.entries import Teaching
from egzsl_daemon.lessons.lesson import Report, report_on
from egzsl_daemon.lessons.sessions import Change, Session
from egzsl_daemon.lessons.syllabus import Syllabus
from egzsl_daemon.web.api.context import Call, Console, Json

COVER_SHOTS = 4
SHOTS_A_PAGE = 60
SESSIONS_A_PAGE = 20
NEAREST = 6


def overview(console: Console, _: Call) -> Json:
    lesson, pictured = console.lesson, console.daemon.journal.pictured
    classes, shots = lesson.syllabus.classes, lesson.syllabus.shots
    covers: defaultdict[str, list[str]] = defaultdict(list)
    for shot, placement in shots.items():
        cover = covers[classes[placement.class_id].name]
        if len(cover) < COVER_SHOTS and shot in pictured:
            cover.append(shot)
    return {
        "covers": list(covers.items()),
        "confusions": [
            {"label": classes[true].name, "answered": classes[answered].name, "count": count}
            for true, answered, count in lesson.review.confusions
        ],
        "suspects": [
            _shot(console, shot, classes[shots[shot].class_id].name)
            | {"looks_like": classes[other].name}
            for shot, other in lesson.review.suspects
        ],
    }


def shots(console: Console, call: Call) -> Json:
    """One class's shots, newest first."""
    name, curriculum = call.query("class", str), console.lesson.taught.curriculum
    names = [each.name for each in curriculum.classes]
    if name not in names:
        raise HTTPException(404, "there is no such class")
    rows = np.flatnonzero(curriculum.labels == names.index(name))[::-1]
    part, paging = call.page(len(rows), SHOTS_A_PAGE)
    return paging | {"shots": [_shot(console, curriculum.shot_ids[r], name) for r in rows[part]]}


def sessions(console: Console, call: Call) -> Json:
    """Newest first. Only those that this replica saw end have accuracies."""
    lesson = console.lesson
    syllabus, stored = lesson.syllabus, {report["session"]: report for report in lesson.reports}
    numbers = sorted(syllabus.sessions, reverse=True)
    part, paging = call.page(len(numbers), SESSIONS_A_PAGE)
    listed = [_session(syllabus.sessions[n], syllabus, stored.get(n, {})) for n in numbers[part]]
    return paging | {"sessions": listed}


def nearest(console: Console, call: Call) -> list[Json]:
    """The shots that look most like a frame."""
    curriculum = console.lesson.taught.curriculum
    cosines = curriculum.embeddings @ console.sighting(call.query("frame", str)).embedding
    return [
        _shot(console, curriculum.shot_ids[row], curriculum.classes[curriculum.labels[row]].name)
        | {"cosine": round(float(cosines[row]), 3)}
        for row in np.argsort(-cosines)[:NEAREST]
    ]


def _session(session: Session, syllabus: Syllabus, stored: Report) -> Json:
    def class_of(change: Change) -> str:
        """By its name of today or, if it is gone, by the one that it was taught under."""
        assert isinstance(change.entry.record, Teaching)
        served = syllabus.classes.get(change.class_id)
        return served.name if served else change.entry.record.label

    return report_on(session, syllabus) | {
        "classes": list(dict.fromkeys(map(class_of, session.changes))),
        "accuracy_before": stored.get("accuracy_before"),
        "accuracy_after": stored.get("accuracy_after"),
        "undone": session.undone,
        "undoable": session.number in syllabus.undoable,
    }


def _shot(console: Console, shot: str, label: str) -> Json:
    return {"shot": shot, "label": label, "pictured": shot in console.daemon.journal.pictured}
