"""What a batch adds to its cameras' counts, and to the daemon's metrics."""

import time
from collections import Counter

import numpy as np

from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.pipeline.cameras import WHOLE
from egzsl_daemon.pipeline.classify import Batch


def count_batch(batch: Batch, metrics: Metrics) -> None:
    now, answers, views = time.time(), batch.answers, batch.views
    whole = [row for row, view in enumerate(views) if view.region == WHOLE]
    disagrees = (answers.top[:, :1] != answers.frozen[:, None]).any(axis=1).tolist()
    for job in batch.jobs:
        job.camera.answered_at = now
    for row in whole:
        camera = views[row].job.camera
        camera.frames += 1
        camera.statuses[batch.statuses[row]] += 1
        camera.disagreements += disagrees[row]
        if camera.regular and abs(now - camera.vitals.sampled_at) >= 1:
            camera.vitals.sample(batch.x[row], views[row].scene, now)

    metrics.count_frames(
        Counter((batch.statuses[row], batch.labels[row]) for row in whole),
        skipped=len(batch.jobs) - len(whole),
        reused=sum(views[row].reused for row in whole),
    )
    sent = np.array([views[row].job.timestamp for row in whole]) / 1000
    metrics.latency.observe(np.maximum(now - sent, 0))
    metrics.confidence.observe(answers.scores[whole, :1].ravel())
