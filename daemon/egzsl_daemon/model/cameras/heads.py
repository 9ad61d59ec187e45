"""Each camera's head."""

from collections.abc import Hashable

import numpy as np

from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.model.cameras.head import CameraHead
from egzsl_daemon.model.cameras.shots import CameraShots, shots_by_camera, unplaced
from egzsl_daemon.model.names import Names
from egzsl_daemon.model.training_set import TrainingSet


class CameraHeads:
    def __init__(
        self, training_set: TrainingSet, names: Names, previous: CameraHeads | None
    ) -> None:
        """A head whose shots and classes are as in `previous` is not fitted again."""
        shots = shots_by_camera(training_set, names.cosine_per_logit)
        self._fitted: dict[Hashable, CameraHead] = {}
        self.by_camera: dict[str, CameraHead] = {}
        for camera, each in shots.items():
            key = _inputs(training_set, each)
            head = self._fitted.get(key) or (previous._fitted.get(key) if previous else None)
            self._fitted[key] = self.by_camera[camera] = head or CameraHead(
                training_set, each, names
            )
        self.distinct = list(self._fitted.values())
        self.local = np.zeros(len(training_set.classes), bool)
        """The classes that some head has, and that were taught on known cameras only."""
        for head in self.distinct:
            self.local[head.classes] = True
        self.local[training_set.labels[unplaced(training_set)]] = False

    def head_for(self, camera: str, x: Floats, allowed: Mask) -> CameraHead | None:
        """The camera's own or, if it has no shots, the head with the most similar shot."""
        if head := self.by_camera.get(camera):
            return head
        heads = [head for head in self.distinct if allowed[head.classes].any()]
        return max(heads, key=lambda head: float(np.max(head.shots @ x)), default=None)


def _inputs(training_set: TrainingSet, shots: CameraShots) -> Hashable:
    """All that a head depends on."""
    labels = training_set.labels[list(shots.every)].tolist()
    views = [training_set.views[row] for row in shots.with_patches]
    return (
        tuple(training_set.shot_ids[row] for row in shots.with_patches),
        tuple(training_set.shot_ids[row] for row in shots.every),
        tuple((label, training_set.classes[label].id) for label in labels),
        tuple(training_set.classes[label].phrase for label in labels),
        tuple((view.camera, view.taken_at) for view in views if view),
    )
