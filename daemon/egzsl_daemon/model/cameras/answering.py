"""Where a camera's head overrules the general classifier, which knows all classes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.model.cameras.head import CameraHead, Judgement
from egzsl_daemon.model.cameras.heads import CameraHeads
from egzsl_daemon.model.cameras.patches import CameraView, worst
from egzsl_daemon.model.cameras.prototypes import Prototypes

# The logits by which the classes that a camera was not taught fall behind its own.
OTHER_CLASSES = 20


class GeneralAnswer(NamedTuple):
    best: int
    known: bool
    elsewhere: bool


@dataclass(frozen=True)
class CameraAnswer:
    camera: str
    head: CameraHead
    found: Judgement
    logits: Floats
    """For all classes, as is `frozen`."""
    frozen: Floats
    known: bool
    anomaly: float
    """From 0 up: how unlike the head's shots the picture is. 1 is the threshold."""
    anomaly_map: Floats
    """The same for each cell of the encoder's grid."""


@dataclass(frozen=True)
class CameraClassifier:
    """The heads, with what the stream has added to them."""

    heads: CameraHeads
    prototypes: Mapping[CameraHead, Prototypes] = field(default_factory=dict)

    def answer(
        self, x: Floats, view: CameraView, allowed: Mask, general: GeneralAnswer
    ) -> CameraAnswer | None:
        """None where the general answer stands."""
        heads = self.heads
        if view.patches is None or (head := heads.head_for(view.camera, x, allowed)) is None:
            return None
        found = head.judge(x, view.patches)
        by_patch = found.anomalies * view.sensitivity
        anomaly = float(worst(by_patch))
        foreign = general.elsewhere and not (view.camera in heads.by_camera or found.near)
        # Whoever raises the sensitivity wants anomalies flagged, however sure the names are.
        vouched = found.named and not foreign and (view.sensitivity <= 1 or anomaly <= 1)
        known = vouched or (found.near and anomaly <= 1)

        if general.best not in head.classes:
            # Another camera's class can only claim what this camera's shots do not account for.
            stands = not (known and (heads.local[general.best] or not allowed[general.best]))
        else:
            stands = foreign
        if stands and general.known:
            return None
        own = np.stack([head.logits_with(found, self.prototypes.get(head)), found.logits])
        both = np.full((2, len(allowed)), own.min() - OTHER_CLASSES, np.float32)
        both[:, head.classes] = own
        grid = view.patches.on_grid(by_patch)
        return CameraAnswer(view.camera, head, found, both[0], both[1], known, anomaly, grid)
