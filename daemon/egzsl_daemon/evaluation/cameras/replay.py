"""A lesson and a stream of frames, put through the daemon's learner as `run` would."""

from collections.abc import Iterator, Sequence

import numpy as np

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.evaluation.cameras.footage import Frame
from egzsl_daemon.evaluation.cameras.scores import Outcome
from egzsl_daemon.model.base_classifier import BaseClassifier, teach
from egzsl_daemon.model.names import TextSource
from egzsl_daemon.model.training_set import TaughtClass, TrainingSet

BATCH = 16


def lesson(classes: Sequence[str], shots: Sequence[Frame], text: TextSource) -> BaseClassifier:
    distinct = {shot.shot_id: shot for shot in shots}
    embeddings = np.array([shot.embedding for shot in distinct.values()], np.float32)
    labels = np.array([classes.index(shot.label) for shot in distinct.values()], np.intp)
    training_set = TrainingSet(
        classes=tuple(TaughtClass(name, name, session=1) for name in classes),
        shot_ids=tuple(distinct),
        embeddings=embeddings.reshape(-1, text.dimension),
        labels=labels,
        sessions=np.ones_like(labels),
        closed_sessions=1,
        views=tuple(shot.view for shot in distinct.values()),
    )
    return teach(training_set, text)


def play(learner: Learner, frames: Sequence[Frame]) -> Iterator[Outcome]:
    """Each batch is answered first, and learned from afterwards."""
    base = learner.base
    for start in range(0, len(frames), BATCH):
        batch = frames[start : start + BATCH]
        x = np.stack([frame.embedding for frame in batch])
        answers = learner.answer(x, None, [frame.view for frame in batch])
        shown = []
        for row, frame in enumerate(batch):
            best, own = answers.top[row, 0], answers.by_camera[row]
            top = base.training_set.classes[best].name
            blank = frame.featureless and not base.has_shot_like(x[row], best)
            label = top if answers.known[row] and not blank else None
            yield Outcome(frame.label, label, top, answers.scores[row, 0], own and own.anomaly)
            shown += [] if blank else [row]
        cameras = [batch[row].view.camera for row in shown]
        learner.learn(x[shown], answers.select(shown), cameras, partition=0)
