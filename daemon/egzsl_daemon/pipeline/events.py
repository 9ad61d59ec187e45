"""The events of cameras and their regions: a settled label, or a settled status."""

import time
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from egzsl_daemon.messages.commands import SETTLE_SECONDS
from egzsl_daemon.messages.outputs import LabelEvent, ObjectEvent, StatusEvent, ViewStatus, encode
from egzsl_daemon.messages.record import Record
from egzsl_daemon.pipeline.cameras import WHOLE, Camera, Cameras
from egzsl_daemon.pipeline.certainty import certainties
from egzsl_daemon.pipeline.classify import Batch
from egzsl_daemon.pipeline.debounce import Observation, SettledLabel
from egzsl_daemon.pipeline.decode_queue import Reject
from egzsl_daemon.pipeline.predictions import Origin, key_of
from egzsl_daemon.pipeline.views import Job


def note_arrivals(
    jobs: list[Job], rejects: list[Reject], cameras: Cameras, origin: Origin
) -> Iterator[Record]:
    """Any frame is a sign of life, even a skipped or a damaged one. A fault report is none."""
    for reject in rejects:
        reject.camera.refused += not reject.reported
        reject.camera.refused_at, reject.camera.refusal = time.time(), reject.error
    arrivals: Sequence[Job | Reject] = jobs
    if rejects:
        arrivals = sorted(
            [*jobs, *(each for each in rejects if not each.reported)], key=attrgetter("offset")
        )
    for arrival in arrivals:
        arrival.camera.pace.note_frame(arrival.timestamp)
        if arrival.camera.silent:
            cameras.set_silent(arrival.camera, False)
            yield silence_event(arrival.camera, origin)


def settled_events(batch: Batch, origin: Origin) -> Iterator[Record]:
    for index, (view, certainty) in enumerate(zip(batch.views, certainties(batch), strict=True)):
        job, region = view.job, view.region
        settled = job.camera.settled[region]
        label, status = batch.labels[index], batch.statuses[index]
        previous, previous_status = settled.label, settled.status
        frame = Observation(
            job.timestamp, certainty, job.setup.settle if job.setup else SETTLE_SECONDS
        )
        relabelled = settled.settles_on(label, frame)
        if not relabelled and not settled.status_settles_on(status, frame):
            continue
        settled.status = status
        facts: dict[str, Any] = {
            "camera": job.frame.camera,
            "region": region or None,
            "label": label,
            "status": status,
            "timestamp": job.timestamp,
            "id": origin.id_of(job),
            "partition": job.partition,
            "offset": job.offset,
            "score": round(float(batch.answers.scores[index, :1].sum()), 4),
            "model": origin.model,
            "group": origin.group,
        }
        if relabelled:
            yield event_record(LabelEvent(previous=previous, **facts), origin)
        else:
            yield event_record(StatusEvent(previous=previous_status, **facts), origin)


def silence_event(camera: Camera, origin: Origin) -> Record:
    """That the camera has just fallen silent, or has just come back."""
    settled = camera.settled.get(WHOLE) or SettledLabel()
    usual: ViewStatus = settled.status or "unknown"
    event = StatusEvent(
        camera=camera.name,
        region=None,
        label=None if camera.silent else settled.label,
        status="silent" if camera.silent else usual,
        previous=settled.status if camera.silent else "silent",
        timestamp=int(time.time() * 1000),
        model=origin.model,
        group=origin.group,
    )
    return event_record(event, origin)


def event_record(event: LabelEvent | StatusEvent | ObjectEvent, origin: Origin) -> Record:
    return Record(origin.topics.events.name, key_of(event.camera), encode(event))
