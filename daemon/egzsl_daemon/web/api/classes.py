"""What has been taught."""

from collections import defaultdict

import numpy as np
from starlette.exceptions import HTTPException

from egzsl_daemon.web.api.context import Call, Console, Json

COVER_SHOTS = 4
SHOTS_A_PAGE = 60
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


def nearest(console: Console, call: Call) -> list[Json]:
    """The shots that look most like a frame."""
    curriculum = console.lesson.taught.curriculum
    cosines = curriculum.embeddings @ console.sighting(call.query("frame", str)).embedding
    return [
        _shot(console, curriculum.shot_ids[row], curriculum.classes[curriculum.labels[row]].name)
        | {"cosine": round(float(cosines[row]), 3)}
        for row in np.argsort(-cosines)[:NEAREST]
    ]


def _shot(console: Console, shot: str, label: str) -> Json:
    return {"shot": shot, "label": label, "pictured": shot in console.daemon.journal.pictured}
