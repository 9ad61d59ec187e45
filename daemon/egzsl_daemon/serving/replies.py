"""The predictions for a batch."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from egzsl_daemon.kafka.outbox import Record
from egzsl_daemon.kafka.topics import Topics
from egzsl_daemon.messages.outputs import Prediction, Ranked, RegionAnswer, encode
from egzsl_daemon.serving.batch import Batch
from egzsl_daemon.serving.cameras import WHOLE
from egzsl_daemon.serving.intake import Job


class Origin(NamedTuple):
    """Who answers."""

    topics: Topics
    model: str
    group: str

    def id_of(self, job: Job) -> str | int:
        own = job.frame.id
        return f"{self.topics.frames.name}/{job.partition}/{job.offset}" if own is None else own


def predictions(batch: Batch, origin: Origin, model_version: str) -> Iterator[Record]:
    frames, destination = origin.topics.frames.name, origin.topics.predictions.name
    rows, tops, index = batch.rows, _ranked(batch), 0
    for job in batch.jobs:
        frame = job.frame
        prediction = Prediction(
            origin.id_of(job),
            frame.camera,
            frames,
            job.partition,
            job.offset,
            job.timestamp,
            label=None,
            status="unknown",
            score=0.0,
            top=[],
            model=origin.model,
            group=origin.group,
            model_version=model_version,
            file=frame.file,
            skipped=job.skipped,
        )
        while index < len(rows) and rows[index].job is job:
            row, top = rows[index], tops[index]
            label, status = batch.labels[index], batch.statuses[index]
            score = top[0].score if top else 0.0
            if row.region == WHOLE:
                prediction.label, prediction.score, prediction.top = label, score, top
                prediction.status, prediction.reused = status, row.reused
            else:
                answer = RegionAnswer(row.region, label, status, score, top, row.reused)
                prediction.regions = [*(prediction.regions or ()), answer]
            index += 1
        yield Record(destination, key_of(frame.camera), encode(prediction))


def note_cameras(batch: Batch) -> None:
    now, answers = time.time(), batch.answers
    for job in batch.jobs:
        job.camera.answered_at = now
    disagrees = (answers.top[:, :1] != answers.frozen[:, None]).any(axis=1).tolist()
    for index, (job, region, pixels, _) in enumerate(batch.rows):
        if region == WHOLE:
            camera = job.camera
            camera.frames += 1
            camera.statuses[batch.statuses[index]] += 1
            camera.disagreements += disagrees[index]
            if camera.regular and abs(now - camera.vitals.sampled_at) >= 1:
                camera.vitals.sample(batch.x[index], pixels, now)


def _ranked(batch: Batch) -> list[list[Ranked]]:
    names = np.array([each.name for each in batch.lesson.taught.curriculum.classes], object)
    top_names = names[batch.answers.top].tolist()
    scores = batch.answers.scores.astype(np.float64).round(4).tolist()
    tops = [list(map(Ranked, *pair)) for pair in zip(top_names, scores, strict=True)]
    if batch.allowed is not None:  # classes that a camera may not answer come last, if at all
        counts = np.take_along_axis(batch.allowed, batch.answers.top, axis=1).sum(axis=1)
        tops = [top[:count] for top, count in zip(tops, counts, strict=True)]
    return tops


def key_of(camera: str | None) -> bytes | None:
    return None if camera is None else camera.encode()
