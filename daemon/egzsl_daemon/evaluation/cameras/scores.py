"""The figures of the camera protocols. All shares are percentages."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import msgspec
import numpy as np

from egzsl_daemon.arrays import Floats, Mask

SURE = 0.9


@dataclass(frozen=True, slots=True)
class Outcome:
    """What was said of one frame."""

    truth: str
    label: str | None
    top: str
    score: float
    anomaly: float | None


Run = Sequence[Outcome]
"""A set's whole stream, after the shots of one seed."""


class ClassScore(msgspec.Struct):
    frames: int
    recall: float
    confusion: dict[str, float]
    """The share of these frames that got each label."""
    unknown: float


class States(msgspec.Struct):
    right: float
    """The mean recall of the classes, so that a common one cannot hide a rare one."""
    names: float
    """The same of the top class, with no shots."""
    unknown: float
    sure_wrong: float
    right_by_seed: list[float]
    classes: dict[str, ClassScore]


class Novelty(msgspec.Struct):
    caught: float
    false_alarms: float
    auroc: float | None
    """Of the anomaly score, over the frames that have one."""
    usual: str
    caught_by_class: dict[str, float]


def score_states(runs: Sequence[Run], without_shots: Run) -> States:
    frames = [frame for run in runs for frame in run]
    by_seed = [_mean_recall([(frame.truth, frame.label) for frame in run]) for run in runs]
    classes = {}
    for truth, labels in _confusion([(frame.truth, frame.label) for frame in frames]).items():
        shares = {label: 100 * count / labels.total() for label, count in labels.most_common()}
        answers = {label: share for label, share in shares.items() if label is not None}
        count = labels.total() // len(runs)
        classes[truth] = ClassScore(count, shares.get(truth, 0.0), answers, shares.get(None, 0.0))
    return States(
        right=fmean(by_seed),
        names=_mean_recall([(frame.truth, frame.top) for frame in without_shots]),
        unknown=_unknown(frames),
        sure_wrong=100 * fmean(f.label not in (None, f.truth) and f.score > SURE for f in frames),
        right_by_seed=by_seed,
        classes=classes,
    )


def score_novelty(runs: Sequence[Run], usual: str) -> Novelty:
    frames = [frame for run in runs for frame in run]
    new = [frame for frame in frames if frame.truth != usual]
    areas = [area for run in runs if (area := _anomaly_auroc(run, usual)) is not None]
    return Novelty(
        caught=_unknown(new),
        false_alarms=_unknown([frame for frame in frames if frame.truth == usual]),
        auroc=fmean(areas) if areas else None,
        usual=usual,
        caught_by_class={
            truth: 100 * labels[None] / labels.total()
            for truth, labels in _confusion([(frame.truth, frame.label) for frame in new]).items()
        },
    )


def auroc(scores: Floats, positive: Mask) -> float | None:
    """The chance that a positive outscores a negative, with ties as half."""
    if positive.all() or not positive.any():
        return None
    negatives = np.sort(scores[~positive])
    below = negatives.searchsorted(scores[positive], "left")
    not_above = negatives.searchsorted(scores[positive], "right")
    return 50 * float(np.mean(below + not_above)) / len(negatives)


def _anomaly_auroc(run: Run, usual: str) -> float | None:
    scored = [frame for frame in run if frame.anomaly is not None]
    scores = np.array([frame.anomaly for frame in scored], np.float32)
    return auroc(scores, np.array([frame.truth != usual for frame in scored], bool))


def _confusion(pairs: Sequence[tuple[str, str | None]]) -> dict[str, Counter[str | None]]:
    table = {truth: Counter[str | None]() for truth in sorted({truth for truth, _ in pairs})}
    for truth, label in pairs:
        table[truth][label] += 1
    return table


def _mean_recall(pairs: Sequence[tuple[str, str | None]]) -> float:
    return 100 * fmean(row[truth] / row.total() for truth, row in _confusion(pairs).items())


def _unknown(frames: Run) -> float:
    return 100 * fmean(frame.label is None for frame in frames)
