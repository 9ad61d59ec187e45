"""The parts of the daemon's status that its threads have published."""

import time
from itertools import islice

import numpy as np

from egzsl_daemon import limits
from egzsl_daemon.adaptation.snapshot import Snapshot
from egzsl_daemon.monitoring.status import CAMERAS_LISTED, ClassStatus, Status
from egzsl_daemon.pipeline.loop import Loop
from egzsl_daemon.training.spot_checks import accuracy_of

SESSIONS_LISTED = 20
EVICTION_SHOWN_SECONDS = 3_600


def add_model(status: Status, snapshot: Snapshot) -> None:
    trained = snapshot.trained
    training_set, validation = trained.base.training_set, trained.validation
    counts = np.bincount(training_set.labels, minlength=len(training_set.classes)).tolist()
    status.model_version, status.evolution_frames = snapshot.version, snapshot.evolution["frames"]
    status.classes = [
        ClassStatus(each.name, count, each.description, each.background)
        for each, count in zip(training_set.classes, counts, strict=True)
    ]
    status.accuracy = validation.accuracy
    status.class_accuracy = {
        each.name: validation.class_accuracy[each.id]
        for each in training_set.classes
        if each.id in validation.class_accuracy
    }
    checks = trained.label_state.spot_checks
    found = ((name, accuracy_of(checks[name], time.time())) for name in sorted(checks))
    recent = ((name, accuracy) for name, accuracy in found if accuracy.checked)
    status.camera_accuracy = dict(islice(recent, CAMERAS_LISTED))
    sessions = trained.label_state.sessions
    status.sessions = [
        report | {"undone": report["session"] in sessions and sessions[report["session"]].undone}
        for report in trained.reports[-SESSIONS_LISTED:]
    ]
    status.labels_through, status.labels_lost = trained.labels_through, trained.labels_lost
    status.evolution_paused = trained.label_state.paused
    status.setups = dict(islice(trained.label_state.cameras.items(), CAMERAS_LISTED))


def add_pipeline(status: Status, loop: Loop) -> None:
    published, cameras = loop.status, loop.cameras
    status.partitions = sorted(published.partitions)
    status.frames_expired, status.lag = published.frames_expired, published.lag
    names = cameras.names(published.partitions)[:CAMERAS_LISTED]
    status.cameras = list(filter(None, map(cameras.status, names)))
    if (cameras.evicted_at or 0) > time.time() - EVICTION_SHOWN_SECONDS:
        status.problems.append(
            f"frames name more than {limits.CAMERAS:,} cameras, so the longest idle are "
            "being forgotten; key each frame by its camera"
        )
