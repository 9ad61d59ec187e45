"""From a training set to the sessions to train, each with all that its result depends on."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.arrays import Indexes
from egzsl_daemon.model.training_set import TrainingSet

BASE_CLASSES = 2
BASE_SHOTS = 10
"""The smallest base session. The first sessions count as one until they hold this much."""


@dataclass(frozen=True)
class Plan:
    digest: str
    """Of everything that this session and those before it are trained from."""
    seed: int
    """From names and shot ids alone: embeddings differ a little between hosts."""
    shots: Indexes
    earlier_shots: Indexes


def plan_sessions(training_set: TrainingSet, method: str) -> Iterator[Plan]:
    """The closed sessions that have shots. `method` stands for the model and the config."""
    digest, seed = hashlib.sha256(method.encode()), hashlib.sha256()
    order = np.argsort(training_set.sessions, kind="stable")
    numbers, counts = np.unique(training_set.sessions, return_counts=True)
    start = 0
    for end in counts.cumsum()[numbers <= training_set.closed_sessions]:
        rows = order[start:end]
        labels = training_set.labels[rows]
        if not start and (len(set(labels)) < BASE_CLASSES or len(rows) < BASE_SHOTS):
            continue
        classes = [training_set.classes[label] for label in labels]
        shots = [training_set.shot_ids[row] for row in rows]
        content = ascii((shots, [(c.id, c.phrase) for c in classes])).encode()
        seed.update(content)
        digest.update(content + training_set.embeddings[rows].tobytes())
        yield Plan(digest.hexdigest()[:32], int(seed.hexdigest()[:15], 16), rows, order[:start])
        start = int(end)
