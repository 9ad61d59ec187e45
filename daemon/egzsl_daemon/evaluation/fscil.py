"""Few-shot class-incremental learning: a large base session, then a few classes at a time."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.errors import UserError
from egzsl_daemon.evaluation.dataset import Dataset, Trainer, percent


@dataclass(frozen=True)
class SessionScore:
    """Percentages of top-1 answers on the classes taught so far."""

    classes: int
    accuracy: float
    base: float
    new: float | None


def run_sessions(
    data: Dataset, trainer: Trainer, base: int, way: int, shots: int, base_shots: int | None = None
) -> list[SessionScore]:
    total = len(data.classes)
    if base > total:
        raise UserError(f"--base is {base}, but the data has only {total} classes")
    if not (data.test_y < base).any():
        raise UserError(f"the first {base} classes have no test rows")
    counts = [base_shots if c < base else shots for c in range(total)]
    numbers = [1 if c < base else 2 + (c - base) // way for c in range(total)]
    sessions, taught = [], None
    for size in (*range(base, total, way), total):
        taught = trainer(data.training_set(counts[:size], numbers[:size]), taught)
        rows = np.flatnonzero(data.test_y < size)
        truth = data.test_y[rows]
        right = Learner(taught, "off").answer(data.test_x[rows]).top[:, 0] == truth
        old, new = right[truth < base], right[truth >= base]
        sessions.append(SessionScore(size, 100 * right.mean(), 100 * old.mean(), percent(new)))
    return sessions


def summarise(sessions: list[SessionScore]) -> dict[str, object]:
    """The four measures of the IOS paper."""
    accuracies = [float(session.accuracy) for session in sessions]
    new = [session.new for session in sessions if session.new is not None]
    return {
        "sessions": accuracies,
        "avg": fmean(accuracies),
        "pd": accuracies[0] - accuracies[-1],
        "nla": fmean(new) if new else None,
        "bma": fmean(session.base for session in sessions),
    }
