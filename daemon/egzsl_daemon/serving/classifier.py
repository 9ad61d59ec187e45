"""From embeddings to each view's label and status."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes, Mask
from egzsl_daemon.learning.learner import Learner
from egzsl_daemon.lessons.lesson import Lesson
from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.serving.batch import Batch, Row
from egzsl_daemon.serving.intake import Job
from egzsl_daemon.text import class_key


class Classifier:
    """Answers under one lesson, and keeps what it works out about that lesson."""

    def __init__(self, lesson: Lesson, learner: Learner) -> None:
        self._lesson = lesson
        self._learner = learner
        self._masks: dict[tuple[str, ...] | None, Mask] = {}

    def answer(self, jobs: list[Job], rows: list[Row], x: Floats) -> Batch:
        taught, allowed = self._lesson.taught, None
        if any(row.job.setup for row in rows):
            allowed = np.stack([self._mask(classes_allowed(r.job.setup, r.region)) for r in rows])
        answers = self._learner.answer(x, allowed)
        blank = np.zeros(len(rows), bool)
        for index in _featureless(rows):
            blank[index] = not self._was_taught(x[index], answers.top[index])
        answers = replace(answers, known=answers.known & ~blank)
        classes = taught.curriculum.classes
        labels = [
            classes[top[0]].name if known else None
            for top, known in zip(answers.top[:, :1].tolist(), answers.known.tolist(), strict=True)
        ]
        background = taught.background[answers.top[:, :1]].any(axis=1) & (answers.familiarity >= 0)
        statuses = np.select(
            [blank, answers.known, background], ["blank", "known", "background"], "unknown"
        )
        return Batch(jobs, self._lesson, rows, x, allowed, answers, labels, statuses.tolist())

    def _was_taught(self, embedding: Floats, top: Indexes) -> bool:
        return len(top) > 0 and self._lesson.taught.has_shot_like(embedding, top[0])

    def _mask(self, names: tuple[str, ...] | None) -> Mask:
        if names not in self._masks:
            self._masks[names] = class_mask(self._lesson, names)
        return self._masks[names]


def _featureless(rows: list[Row]) -> Iterator[int]:
    for index, (job, region, _, _) in enumerate(rows):
        if job.decoding is not None and region in job.decoding.result().featureless:
            yield index


def class_mask(lesson: Lesson, names: tuple[str, ...] | None) -> Mask:
    keys = {class_key(name) for name in names or ()}
    classes = lesson.taught.curriculum.classes
    return np.array(
        [names is None or each.background or class_key(each.name) in keys for each in classes], bool
    )


def classes_allowed(setup: CameraSetup | None, region: str) -> tuple[str, ...] | None:
    if setup is None:
        return None
    return (region in setup.regions and setup.regions[region].classes) or setup.classes
