"""What has been taught."""

from collections import defaultdict

import numpy as np
from starlette.exceptions import HTTPException

from egzsl_daemon.training.entries import Teaching
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.sessions import Change, Session
from egzsl_daemon.training.trained_model import Report, report_on
from egzsl_daemon.web.api.context import Call, Console, Json

COVER_SHOTS = 4
SHOTS_A_PAGE = 60
SESSIONS_A_PAGE = 20
NEAREST = 6


def overview(console: Console, _: Call) -> Json:
    trained, pictured = console.trained, console.daemon.labels.pictured
    classes, shots = trained.label_state.classes, trained.label_state.shots
    covers: defaultdict[str, list[str]] = defaultdict(list)
    for shot, placement in shots.items():
        cover = covers[classes[placement.class_id].name]
        if len(cover) < COVER_SHOTS and shot in pictured:
            cover.append(shot)
    return {
        "covers": list(covers.items()),
        "confusions": [
            {"label": classes[true].name, "answered": classes[answered].name, "count": count}
            for true, answered, count in trained.validation.confusions
        ],
        "suspects": [
            _shot(console, shot, classes[shots[shot].class_id].name)
            | {"looks_like": classes[other].name}
            for shot, other in trained.validation.suspects
        ],
        "poor": [
            _shot(console, shot, classes[shots[shot].class_id].name)
            for shot in trained.validation.poor[:SHOTS_A_PAGE]
        ],
        "advice": trained.validation.advice,
    }


def shots(console: Console, call: Call) -> Json:
    """One class's shots, newest first."""
    name, training_set = call.query("class", str), console.trained.base.training_set
    names = [each.name for each in training_set.classes]
    if name not in names:
        raise HTTPException(404, "there is no such class")
    rows = np.flatnonzero(training_set.labels == names.index(name))[::-1]
    part, paging = call.page(len(rows), SHOTS_A_PAGE)
    return paging | {"shots": [_shot(console, training_set.shot_ids[r], name) for r in rows[part]]}


def sessions(console: Console, call: Call) -> Json:
    """Newest first. Only those that this replica saw end have accuracies."""
    trained = console.trained
    label_state, stored = (
        trained.label_state,
        {report["session"]: report for report in trained.reports},
    )
    numbers = sorted(label_state.sessions, reverse=True)
    part, paging = call.page(len(numbers), SESSIONS_A_PAGE)
    listed = [
        _session(label_state.sessions[n], label_state, stored.get(n, {})) for n in numbers[part]
    ]
    return paging | {"sessions": listed}


def nearest(console: Console, call: Call) -> list[Json]:
    """The shots that look most like a frame."""
    training_set = console.trained.base.training_set
    cosines = training_set.embeddings @ console.sample(call.query("frame", str)).embedding
    return [
        _shot(
            console, training_set.shot_ids[row], training_set.classes[training_set.labels[row]].name
        )
        | {"cosine": round(float(cosines[row]), 3)}
        for row in np.argsort(-cosines)[:NEAREST]
    ]


def _session(session: Session, label_state: LabelState, stored: Report) -> Json:
    def class_of(change: Change) -> str:
        """By its name of today or, if it is gone, by the one that it was taught under."""
        assert isinstance(change.entry.record, Teaching)
        served = label_state.classes.get(change.class_id)
        return served.name if served else change.entry.record.label

    return report_on(session, label_state) | {
        "classes": list(dict.fromkeys(map(class_of, session.changes))),
        "accuracy_before": stored.get("accuracy_before"),
        "accuracy_after": stored.get("accuracy_after"),
        "undone": session.undone,
        "undoable": session.number in label_state.undoable,
    }


def _shot(console: Console, shot: str, label: str) -> Json:
    return {"shot": shot, "label": label, "pictured": shot in console.daemon.labels.pictured}
