"""From embeddings to each view's label and status."""

from dataclasses import dataclass, field, replace

import numpy as np

from egzsl_daemon.adaptation.snapshot import Snapshot
from egzsl_daemon.adaptation.state import LearningBatch
from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.messages.outputs import AnswerStatus
from egzsl_daemon.model.answers import Answers
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.cameras.patches import CameraView
from egzsl_daemon.pipeline.objects import FrameObjects
from egzsl_daemon.pipeline.views import Job, View, classes_allowed


@dataclass(frozen=True)
class Batch:
    """Frames with their answers. From `views` to `statuses`, each has one item a view."""

    jobs: list[Job]
    snapshot: Snapshot
    views: list[View]
    x: Floats
    allowed: Mask | None
    answers: Answers
    labels: list[str | None]
    statuses: list[AnswerStatus]
    objects: dict[tuple[int, int], FrameObjects] = field(default_factory=dict)
    """By partition and offset, for the frames of cameras that find objects."""

    def for_learning(self, topic_id: str) -> LearningBatch:
        views = [
            (row, view.job.partition, view.job.offset, view.name)
            for row, view in enumerate(self.views)
            if not (view.reused or self.statuses[row] == "blank" or self._is_backdrop(row))
        ]
        frames = [(job.partition, job.offset) for job in self.jobs]
        return LearningBatch(topic_id, frames, views, self.x, self.answers)

    def _is_backdrop(self, row: int) -> bool:
        """Where the classes name objects, a yard or a zone is no example of the person in it."""
        view = self.views[row]
        if view.job.picture is None or self.answers.by_camera[row]:
            return False
        region = view.job.setup and view.job.setup.regions.get(view.region)
        return not (region and region.classes)


def classify(snapshot: Snapshot, jobs: list[Job], views: list[View], x: Floats) -> Batch:
    base, allowed = snapshot.classifier.base, None
    if any(view.job.setup for view in views):
        limits = (classes_allowed(view.job.setup, view.region) for view in views)
        allowed = np.stack([base.mask_of(names) for names in limits])
    placed = views if snapshot.classifier.uses_patches else ()
    sources = [CameraView(view.name, view.patches, sensitivity=view.sensitivity) for view in placed]
    answers = snapshot.classifier.answer(x, allowed, sources)
    blank = np.array([view.featureless for view in views], bool)
    for row in np.flatnonzero(blank) if base.class_ids else ():
        blank[row] = not base.has_shot_like(x[row], answers.top[row, 0])
    answers = replace(answers, known=answers.known & ~blank)
    labels, statuses = outcomes(base, answers)
    for row in np.flatnonzero(blank):
        statuses[row] = "blank"
    return Batch(jobs, snapshot, views, x, allowed, answers, labels, statuses)


def outcomes(base: BaseClassifier, answers: Answers) -> tuple[list[str | None], list[AnswerStatus]]:
    classes = base.training_set.classes
    labels = [
        classes[top[0]].name if known else None
        for top, known in zip(answers.top[:, :1].tolist(), answers.known.tolist(), strict=True)
    ]
    statuses = np.select([answers.known, answers.background], ["known", "background"], "unknown")
    return labels, statuses.tolist()
