"""What a lesson's report cannot know, and which shots would help."""

from collections.abc import Iterator

import numpy as np

from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.cameras.shots import ENOUGH, placed

NAMED = 5


def advise(base: BaseClassifier) -> Iterator[str]:
    shots, heads = base.training_set, base.cameras

    def listed(labels: set[int]) -> str:
        names = [repr(shots.classes[label].name) for label in sorted(labels)]
        return ", ".join(names[:NAMED]) + (" and others" if names[NAMED:] else "")

    if base.poor:
        poor = np.isin(shots.shot_ids, base.poor)
        yield (
            f"Some shots of {listed(set(shots.labels[poor]))} are too blurred or small, and were "
            "set aside. Sharp ones would help."
        )
    any_bare = len(np.unique(shots.labels)) < len(shots.classes)
    for view, rows in placed(shots).items():
        camera, head = repr(view.removesuffix("/")), heads.by_camera.get(view)
        taught, served = set(shots.labels[rows]), set(head.classes if head else ())
        if few := taught - served:
            yield f"The camera {camera} has too few shots of {listed(few)}. Teach {ENOUGH} of each."
        if head is None:
            continue
        once = taught & served - set(head.classes[head.labels[head.visits > 0]])
        if once and len(served) > 1:
            yield (
                f"On {camera}, the shots of {listed(once)} come from one visit each, so their "
                "accuracy cannot be known. Shots from another hour or day would help."
            )
        if len(served) == 1 and any_bare:
            yield f"The camera {camera} has shots of one class only. Teach the others that it sees."
