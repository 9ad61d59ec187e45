"""Which shots a camera's head is fitted to."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.model.training_set import TrainingSet

# The most shots of a class whose patches are used, which bounds the time of a lesson.
SHOTS_A_CLASS = 32
# A camera with fewer shots of a class than this borrows from related cameras.
ENOUGH = 5
# With fewer shots than this, a class is left to the general classifier.
LEAST = 3
# The squared distance that weather and night put between two frames of one place, in units of the
# cosine that is worth one logit.
SAME_PLACE = 45


@dataclass(frozen=True)
class CameraShots:
    """Rows of the training set, in order."""

    with_patches: tuple[int, ...]
    every: tuple[int, ...]
    """Also those beyond SHOTS_A_CLASS, and shots of the same classes from no known camera."""


def placed(training_set: TrainingSet) -> dict[str, Indexes]:
    """Each camera's shots, as far as they have patches."""
    rows: dict[str, list[int]] = {}
    for row, view in enumerate(training_set.views):
        if view is not None and view.patches is not None:
            rows.setdefault(view.camera, []).append(row)
    return {camera: np.array(rows[camera]) for camera in sorted(rows)}


def unplaced(training_set: TrainingSet) -> Indexes:
    rows = [row for own in placed(training_set).values() for row in own]
    return np.setdiff1d(np.arange(len(training_set.labels)), rows)


def shots_by_camera(training_set: TrainingSet, cosine_per_logit: float) -> dict[str, CameraShots]:
    x, labels = training_set.embeddings, training_set.labels
    own, loose = placed(training_set), unplaced(training_set)
    classes = {camera: frozenset(labels[rows].tolist()) for camera, rows in own.items()}
    complete = {c: int(np.sum(np.bincount(labels[rows]) >= ENOUGH)) for c, rows in own.items()}

    def related(camera: str, other: str) -> bool:
        """One was taught all that the other was, or both share a small lesson of one place."""
        if classes[other] >= classes[camera]:
            return True
        return complete[camera] + complete[other] <= 1 and bool(
            2 - 2 * np.max(x[own[camera]] @ x[own[other]].T) < SAME_PLACE * cosine_per_logit
        )

    cameras = list(own)
    links = np.array([[related(camera, other) for other in own] for camera in own])

    def shots_for(camera: str) -> CameraShots:
        reached = breadth_first_order(links, cameras.index(camera), return_predecessors=False)
        wanted = frozenset[int]().union(*(classes[cameras[i]] for i in reached))
        lenders = np.sort(np.concatenate([own[c] for c in own if classes[c] <= wanted]))
        chosen: list[int] = []
        every: list[int] = []
        for label in wanted:
            rows, others = (each[labels[each] == label] for each in (own[camera], loose))
            if len(rows) < ENOUGH:
                rows = lenders[labels[lenders] == label]
            # A few patches must not overrule a class that was taught without them.
            if len(rows) >= (ENOUGH if len(others) else LEAST):
                chosen += rows[_diverse(x[rows], SHOTS_A_CLASS)].tolist()
                every += rows.tolist() + others.tolist()
        return CameraShots(tuple(sorted(chosen)), tuple(sorted(every)))

    return {camera: shots for camera in own if (shots := shots_for(camera)).with_patches}


def _diverse(x: Floats, count: int) -> Indexes:
    """Farthest-point sampling from the newest row, so that twins are the first to be left out."""
    if len(x) <= count:
        return np.arange(len(x))
    chosen, likeness = [len(x) - 1], x @ x[-1]
    for _ in range(count - 1):
        chosen.append(int(likeness.argmin()))
        likeness = np.maximum(likeness, x @ x[chosen[-1]])
    return np.unique(chosen)
