"""The predictions and label events for a batch."""

import time
from collections.abc import Iterator

import numpy as np

from egzsl_daemon.kafka.outbox import Record
from egzsl_daemon.kafka.topics import Topics
from egzsl_daemon.messages.outputs import LabelEvent, Prediction, Ranked, RegionAnswer, encode
from egzsl_daemon.serving.batch import Batch
from egzsl_daemon.serving.cameras import WHOLE


def predictions(batch: Batch, topics: Topics, model_version: str) -> Iterator[Record]:
    frames, destination = topics.frames.name, topics.predictions.name
    rows, labels, tops, index = batch.rows, batch.labels, _ranked(batch), 0
    for job in batch.jobs:
        frame = job.frame
        prediction = Prediction(
            f"{frames}/{job.partition}/{job.offset}" if frame.id is None else frame.id,
            frame.camera,
            frames,
            job.partition,
            job.offset,
            job.timestamp,
            label=None,
            score=0.0,
            top=[],
            model_version=model_version,
            file=frame.file,
            skipped=job.skipped,
        )
        while index < len(rows) and rows[index].job is job:
            row, label, top = rows[index], labels[index], tops[index]
            score = top[0].score if top else 0.0
            if row.region == WHOLE:
                prediction.label, prediction.score, prediction.top = label, score, top
                prediction.reused = row.reused
            else:
                answer = RegionAnswer(row.region, label, score, top, row.reused)
                prediction.regions = [*(prediction.regions or ()), answer]
            index += 1
        yield Record(destination, _key(frame.camera), encode(prediction))


def label_events(batch: Batch, topics: Topics) -> Iterator[Record]:
    for (job, region, _, _), label in zip(batch.rows, batch.labels, strict=True):
        settled = job.camera.settled[region]
        previous = settled.label
        if settled.settles_on(label, job.timestamp):
            event = LabelEvent(job.frame.camera, region or None, label, previous, job.timestamp)
            yield Record(topics.events.name, _key(job.frame.camera), encode(event))


def note_cameras(batch: Batch) -> None:
    now, answers = time.time(), batch.answers
    for job in batch.jobs:
        job.camera.answered_at = now
    disagrees = (answers.top[:, :1] != answers.frozen[:, None]).any(axis=1).tolist()
    for index, (job, region, pixels, _) in enumerate(batch.rows):
        if region == WHOLE:
            camera = job.camera
            camera.frames += 1
            camera.unknown += batch.labels[index] is None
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


def _key(camera: str | None) -> bytes | None:
    return None if camera is None else camera.encode()
