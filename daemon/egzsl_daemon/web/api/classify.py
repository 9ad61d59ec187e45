"""The served model's answer to one picture. Nothing is learned, published or remembered."""

import threading
import time

import msgspec
from confluent_kafka import Message
from starlette.exceptions import HTTPException

from egzsl_daemon.adaptation.snapshot import Snapshot
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.messages.frames import Frame, parse_frame
from egzsl_daemon.messages.labels import shot_id
from egzsl_daemon.messages.payload import Space
from egzsl_daemon.pipeline.cameras import Camera
from egzsl_daemon.pipeline.classify import Batch, classify
from egzsl_daemon.pipeline.embed import embed
from egzsl_daemon.pipeline.predictions import Origin, predictions
from egzsl_daemon.pipeline.view_cache import ViewCache
from egzsl_daemon.pipeline.views import Job, View, decode_views
from egzsl_daemon.web.api.context import Call, Console

NOT_FROM_KAFKA = -1
"""In place of a partition and an offset."""
MOST_WAITING = 16

# Photos take turns, so that they cannot crowd out the cameras. Each that waits holds one of the
# server's 40 threads, which the health checks need too.
_turn = threading.Lock()
_waiting = threading.BoundedSemaphore(MOST_WAITING)


def photo(console: Console, call: Call) -> msgspec.Raw:
    """The body is what a message on the frames topic would hold."""
    snapshot, encoder, kafka = (
        console.snapshot,
        console.daemon.encoder,
        console.daemon.settings.kafka,
    )
    assert encoder is not None  # there is no snapshot before it
    manifest = encoder.folder.manifest
    message = Message(value=call.body, headers=[("camera", call.query("camera", str, "").encode())])
    if not _waiting.acquire(blocking=False):
        raise HTTPException(429, "too many photos are waiting", {"Retry-After": "1"})
    try:
        with _turn:
            frame = parse_frame(message, Space(manifest.name, manifest.dimension))
            frame.id = shot_id(frame.content) if frame.id is None else frame.id
            batch = _answer(frame, snapshot, encoder)
    finally:
        _waiting.release()
    (record,) = predictions(batch, Origin(kafka.topics, manifest.name, kafka.group))
    return msgspec.Raw(record.value or b"")


def _answer(frame: Frame, snapshot: Snapshot, encoder: ImageEncoder) -> Batch:
    # A camera and a cache of its own, so that what the loop remembers is untouched.
    camera, now = Camera(frame.camera or "", NOT_FROM_KAFKA), int(time.time() * 1000)
    setup = snapshot.trained.label_state.cameras.get(camera.name)
    job = Job(NOT_FROM_KAFKA, NOT_FROM_KAFKA, now, frame, camera, setup)
    views, cache = [View(job)], ViewCache()
    if isinstance(frame.content, bytes):
        views = decode_views(job, frame.content, encoder.folder.manifest.image_size, cache)
    x = embed(views, encoder, cache, snapshot.classifier.uses_patches)
    return classify(snapshot, [job], views, x)
