"""Progressive validation: each frame is answered first, and learned from afterwards."""

from dataclasses import dataclass

import numpy as np

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.arrays import Floats, Indexes, Mask
from egzsl_daemon.choices import Order, Start
from egzsl_daemon.evaluation.dataset import Dataset, percent
from egzsl_daemon.evaluation.orders import Stream
from egzsl_daemon.model.answers import Answers
from egzsl_daemon.model.training_set import TrainingSet

BATCH = 32
SHOTS = 5


@dataclass(frozen=True)
class StreamResult:
    """For each frame of a class that the model has: its class, and whether each model was right."""

    truth: Indexes
    frozen: Mask
    evolved: Mask


def starting_lesson(data: Dataset, start: Start) -> TrainingSet:
    total = len(data.classes)
    with_shots = {"names": 0, "half": total // 2, "shots": total}[start]
    sessions = [int(c < with_shots) for c in range(total)]
    return data.training_set([SHOTS * session for session in sessions], sessions)


def answer_then_learn(learner: Learner, x: Floats) -> Answers:
    answers = learner.answer(x)
    learner.learn(x, answers, ["camera"] * len(x), partition=0)
    return answers


def play(learner: Learner, stream: Stream) -> StreamResult:
    frozen, evolved = np.empty((2, len(stream.rows)), np.intp)
    for first in range(0, len(stream.rows), BATCH):
        batch = slice(first, first + BATCH)
        answers = answer_then_learn(learner, stream.data.test_x[stream.rows[batch]])
        frozen[batch], evolved[batch] = answers.frozen, answers.top[:, 0]
    truth = stream.data.test_y[stream.rows]
    scored = truth >= 0
    return StreamResult(truth[scored], (frozen == truth)[scored], (evolved == truth)[scored])


def summarise(
    outcome: StreamResult, learner: Learner, stream: Stream, start: Start, order: Order
) -> dict[str, float | None]:
    """Percentages, each for the frozen and the evolved model."""
    data, truth = stream.data, outcome.truth
    right = {"frozen": outcome.frozen, "evolved": outcome.evolved}
    figures = {model: percent(hits) for model, hits in right.items()}
    if start == "half":
        seen = len(data.classes) // 2
        figures |= {f"h_{model}": _harmonic(hits, truth, seen) for model, hits in right.items()}
    if order == "rare":
        rare = np.isin(truth, stream.singled_out)
        figures |= {f"rare_{model}": percent(hits[rare]) for model, hits in right.items()}
    if order == "few":
        absent = np.isin(data.test_y, stream.singled_out)
        final, truth = learner.answer(data.test_x[absent]), data.test_y[absent]
        figures["absent_frozen"] = percent(final.frozen == truth)
        figures["absent_evolved"] = percent(final.top[:, 0] == truth)
    return figures


def _harmonic(right: Mask, truth: Indexes, seen: int) -> float | None:
    """EGZSL's H: the harmonic mean of the mean class accuracies with and without shots."""
    classes = np.unique(truth)
    accuracy = np.bincount(truth, right)[classes] / np.bincount(truth)[classes]
    halves = accuracy[classes < seen], accuracy[classes >= seen]
    if not all(map(len, halves)):
        return None
    first, second = (100 * float(half.mean()) for half in halves)
    return 2 * first * second / (first + second) if first + second else 0.0
