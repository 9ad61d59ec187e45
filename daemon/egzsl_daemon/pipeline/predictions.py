"""The predictions for a batch."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from egzsl_daemon.kafka.topics import Topics
from egzsl_daemon.messages.outputs import Prediction, Ranked, RegionAnswer, encode
from egzsl_daemon.messages.record import Record
from egzsl_daemon.pipeline.cameras import WHOLE
from egzsl_daemon.pipeline.classify import Batch
from egzsl_daemon.pipeline.objects import FrameObjects
from egzsl_daemon.pipeline.views import Job


class Origin(NamedTuple):
    """Who answers."""

    topics: Topics
    model: str
    group: str

    def id_of(self, job: Job) -> str | int:
        own = job.frame.id
        return f"{self.topics.frames.name}/{job.partition}/{job.offset}" if own is None else own


def predictions(batch: Batch, origin: Origin) -> Iterator[Record]:
    frames, destination = origin.topics.frames.name, origin.topics.predictions.name
    views, tops, index = batch.views, _ranked(batch), 0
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
            model_version=batch.snapshot.version,
            file=frame.file,
            skipped=job.skipped,
        )
        while index < len(views) and views[index].job is job:
            view, top = views[index], tops[index]
            label, status = batch.labels[index], batch.statuses[index]
            score = top[0].score if top else 0.0
            own = batch.answers.by_camera[index]
            anomaly = own and round(own.anomaly, 3)
            if view.region == WHOLE:
                prediction.label, prediction.score, prediction.top = label, score, top
                prediction.status, prediction.reused = status, view.reused
                prediction.anomaly = anomaly
            else:
                answer = RegionAnswer(view.region, label, status, score, top, view.reused, anomaly)
                prediction.regions = [*(prediction.regions or ()), answer]
            index += 1
        if objects := batch.objects.get((job.partition, job.offset)):
            _add_objects(prediction, objects)
        yield Record(destination, key_of(frame.camera), encode(prediction))


def _add_objects(prediction: Prediction, objects: FrameObjects) -> None:
    prediction.objects = [found.answer for found in objects.found]
    prediction.objects_cut = objects.cut
    for region in prediction.regions or ():
        inside = (each.label for each in prediction.objects if region.region in each.zones)
        region.counts = Counter(filter(None, inside))


def _ranked(batch: Batch) -> list[list[Ranked]]:
    names = np.array(
        [each.name for each in batch.snapshot.classifier.base.training_set.classes], object
    )
    top_names = names[batch.answers.top].tolist()
    scores = batch.answers.scores.astype(np.float64).round(4).tolist()
    tops = [list(map(Ranked, *pair, strict=True)) for pair in zip(top_names, scores, strict=True)]
    if batch.allowed is not None:  # classes that a camera may not answer come last, if at all
        counts = np.take_along_axis(batch.allowed, batch.answers.top, axis=1).sum(axis=1)
        tops = [top[:count] for top, count in zip(tops, counts, strict=True)]
    return tops


def key_of(camera: str | None) -> bytes | None:
    return None if camera is None else camera.encode()
