"""The daemon's status, put together from what its threads have published."""

import time
from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np

from egzsl_daemon import limits
from egzsl_daemon.lessons.lesson import Lesson
from egzsl_daemon.monitoring.status import CAMERAS_LISTED, CameraStatus, ClassStatus, Status
from egzsl_daemon.serving.cameras import WHOLE, Camera, Cameras

if TYPE_CHECKING:
    from egzsl_daemon.service.daemon import Daemon

VERSION = version("egzsl-daemon")
SESSIONS_LISTED = 20
NEWCOMERS_LISTED = 100
EVICTION_SHOWN_SECONDS = 3_600


def describe(daemon: "Daemon") -> Status:
    settings, metrics, loop = daemon.settings, daemon.metrics, daemon.loop
    status = Status(
        version=VERSION,
        replica=daemon.replica,
        topic=settings.site.topics.frames.name,
        group=settings.site.group,
        ready=daemon.why_not_ready() is None,
        problems=[problem.message for problem in daemon.problems.current().values()],
        model=daemon.model_name,
        head=settings.head,
        evolve=settings.evolve,
        frames=metrics.frames,
        frames_skipped=metrics.skipped,
        kept_share=min(1.0, metrics.kept / metrics.seen) if metrics.seen else None,
    )
    if encoder := daemon.encoder:
        status.provider, status.precision = encoder.provider, encoder.precision
        status.fallback = encoder.fallback
    if loop is not None:
        steward, owned = loop.steward, loop.feed.partitions.copy()
        _describe_lesson(status, steward.model.lesson)
        status.model_version = steward.model.version
        status.evolution_frames = steward.evolution["frames"]
        status.checkpoints = steward.archivist.shelf.ids()
        status.checkpointed_at = steward.archivist.written_at
        status.partitions = sorted(owned)
        status.frames_expired, status.lag = loop.feed.expired, loop.lag
        status.cameras = _describe_cameras(steward.model.cameras, owned)
        if (steward.model.cameras.evicted_at or 0) > time.time() - EVICTION_SHOWN_SECONDS:
            status.problems.append(
                f"frames name more than {limits.CAMERAS:,} cameras, so the longest idle are "
                "being forgotten; key each frame by its camera"
            )
    return status


def _describe_lesson(status: Status, lesson: Lesson) -> None:
    curriculum, review = lesson.taught.curriculum, lesson.review
    counts = np.bincount(curriculum.labels, minlength=len(curriculum.classes)).tolist()
    status.classes = [
        ClassStatus(each.name, count, each.description, each.background)
        for each, count in zip(curriculum.classes, counts, strict=True)
    ]
    status.accuracy = review.accuracy
    status.class_accuracy = {
        each.name: review.class_accuracy[each.id]
        for each in curriculum.classes
        if each.id in review.class_accuracy
    }
    sessions = lesson.syllabus.sessions
    status.sessions = [
        report | {"undone": report["session"] in sessions and sessions[report["session"]].undone}
        for report in lesson.reports[-SESSIONS_LISTED:]
    ]
    status.labels_through, status.labels_lost = lesson.labels_through, lesson.labels_lost
    status.evolution_paused = lesson.syllabus.paused


def _describe_cameras(cameras: Cameras, owned: set[int]) -> list[CameraStatus]:
    # A crowd of names seen once are frame ids, and each would become a new series.
    newcomers = cameras.newcomers()
    candidates = cameras.regulars() + (newcomers if len(newcomers) <= NEWCOMERS_LISTED else [])
    ours = [camera for camera in candidates if camera.partition in owned and camera.heard_at]
    ours.sort(key=lambda camera: not camera.established)
    return [_describe_camera(camera) for camera in ours[:CAMERAS_LISTED]]


def _describe_camera(camera: Camera) -> CameraStatus:
    settled, vitals = camera.settled.get(WHOLE), camera.vitals
    return CameraStatus(
        name=camera.name or None,
        label=settled.label if settled else None,
        last_frame_at=camera.answered_at,
        frames=camera.frames,
        unknown=camera.statuses["unknown"],
        disagreements=camera.disagreements,
        unchanged_seconds=max(0.0, vitals.sampled_at - vitals.changed_at),
        contrast=vitals.contrast,
        drift=vitals.drift,
        status="silent" if camera.silent else settled.status if settled else None,
        background=camera.statuses["background"],
        blank=camera.statuses["blank"],
        refused=camera.refused,
        refused_at=camera.refused_at,
        refusal=camera.refusal,
    )
