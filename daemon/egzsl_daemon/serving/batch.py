"""A batch of frames as embeddings, encoding only the views that have changed."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from egzsl_daemon.arrays import Floats, Mask, Pixels
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.learning.learner import Answers
from egzsl_daemon.lessons.lesson import Lesson
from egzsl_daemon.messages.outputs import AnswerStatus
from egzsl_daemon.serving.cameras import WHOLE, Reference
from egzsl_daemon.serving.intake import Job, View

REFRESH_MILLISECONDS = 1_000


class Row(NamedTuple):
    """One view of one frame. A frame's regions follow the row of the whole frame."""

    job: Job
    region: str = WHOLE
    pixels: Pixels | None = None
    reused: bool = False


@dataclass(frozen=True)
class Batch:
    """Frames with their answers. Everything after `rows` has one item a row."""

    jobs: list[Job]
    lesson: Lesson
    rows: list[Row]
    x: Floats
    allowed: Mask | None
    answers: Answers
    labels: list[str | None]
    statuses: list[AnswerStatus] = field(default_factory=list)


@dataclass(frozen=True)
class Notes:
    """What evolution needs of a batch. It holds no pictures, so many can wait their turn."""

    topic_id: str
    frames: list[tuple[int, int]]
    """Each frame's partition and offset."""
    views: list[tuple[int, int, int, str]]
    """The row, partition, offset and name of each view that was neither reused nor blank."""
    x: Floats
    answers: Answers

    @classmethod
    def of(cls, batch: Batch, topic_id: str) -> Self:
        views = [
            (index, job.partition, job.offset, f"{job.camera.name}/{region}")
            for index, (job, region, _, reused) in enumerate(batch.rows)
            if not reused and batch.statuses[index] != "blank"
        ]
        frames = [(job.partition, job.offset) for job in batch.jobs]
        return cls(topic_id, frames, views, batch.x, batch.answers)


def embed(
    jobs: list[Job], encoder: ImageEncoder, dimension: int, reuse: bool
) -> tuple[list[Row], Floats]:
    rows: list[Row] = []
    embeddings: list[Floats] = []
    to_encode: list[tuple[Pixels, Floats]] = []
    for job in jobs:
        if job.skipped:
            continue
        if not isinstance(job.frame.content, bytes):
            rows.append(Row(job))
            embeddings.append(job.frame.content)
            continue
        assert job.decoding is not None
        references = job.camera.references
        # Frames that name no camera may come from many.
        may_reuse = reuse and job.camera.name != "" and (job.setup is None or job.setup.reuse)
        for view in job.decoding.result().views:
            reference = references.get(view.region) if may_reuse else None
            reused = reference is not None and _still_stands(reference, view, job.timestamp)
            if reference is None or not reused:
                # The encoder fills this in below, also for later frames of the batch that reuse it.
                reference = Reference(view.scene, job.timestamp, np.empty(dimension, np.float32))
                to_encode.append((view.pixels, reference.embedding))
                if may_reuse and job.camera.regular:
                    references[view.region] = reference
            rows.append(Row(job, view.region, view.pixels, reused))
            embeddings.append(reference.embedding)
    if to_encode:
        encoded = encoder.encode(np.stack([pixels for pixels, _ in to_encode]))
        for (_, embedding), vector in zip(to_encode, encoded, strict=True):
            embedding[:] = vector
    return rows, np.array(embeddings, np.float32).reshape(-1, dimension)


def _still_stands(reference: Reference, view: View, timestamp: int) -> bool:
    # Comparing with the last encoded picture, not the previous one, lets a slow change add up.
    fresh = abs(timestamp - reference.timestamp) < REFRESH_MILLISECONDS
    return fresh and not view.scene.differs_from(reference.scene)
