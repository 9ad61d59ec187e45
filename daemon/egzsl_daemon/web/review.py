"""The frames that wait for a person's word: few, all different, and grouped by look."""

import threading
from collections import Counter, deque
from dataclasses import replace

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.learning.learner import Learner
from egzsl_daemon.lessons.lesson import Lesson
from egzsl_daemon.lessons.shots import kept_picture
from egzsl_daemon.serving.batch import Batch
from egzsl_daemon.serving.model import class_mask, classes_allowed
from egzsl_daemon.web.sightings import Sighting, Verdict

FRAMES = 120
DISMISSALS_REMEMBERED = 500
GROUP_FRAMES = 12
SAME_COSINE = 0.985
ALIKE_COSINE = 0.88


class ReviewQueue:
    def __init__(self) -> None:
        self._waiting: dict[str, Sighting] = {}  # oldest first
        self._dismissed: deque[Floats] = deque(maxlen=DISMISSALS_REMEMBERED)
        self._looks: Floats | None = None
        self._lock = threading.Lock()

    def offer(self, batch: Batch, row: int) -> None:
        """Take a picture in, unless one just like it is waiting or was dismissed."""
        if self._has_seen(batch.x[row]):
            return
        sighting = Sighting.of(batch, row)
        assert sighting.picture is not None
        sighting = replace(sighting, picture=kept_picture(sighting.picture, sighting.box), box=None)
        with self._lock:
            self._waiting[sighting.id] = sighting
            if len(self._waiting) > FRAMES:
                del self._waiting[self._most_dispensable().id]
            self._looks = None

    def find(self, id: str) -> Sighting | None:
        return self._waiting.get(id)

    def dismiss(self, sightings: list[Sighting]) -> None:
        with self._lock:
            for sighting in sightings:
                self._waiting.pop(sighting.id, None)
                self._dismissed.append(sighting.embedding)
            self._looks = None

    def waiting(self, lesson: Lesson) -> list[Sighting]:
        """Answered again after each lesson, which may have settled some of them."""
        with self._lock:
            stale = [each for each in self._waiting.values() if each.judged_by != lesson.digest]
        judged = _judge(stale, lesson) if stale else []
        with self._lock:
            self._waiting |= {each.id: each for each in judged if each.id in self._waiting}
            return list(self._waiting.values())

    def _has_seen(self, embedding: Floats) -> bool:
        with self._lock:
            if self._looks is None:
                looks = [*(each.embedding for each in self._waiting.values()), *self._dismissed]
                self._looks = np.array(looks, np.float32).reshape(-1, len(embedding))
            return bool((self._looks @ embedding >= SAME_COSINE).any())

    def _most_dispensable(self) -> Sighting:
        """One that has since been answered, else the oldest of the camera with the most."""
        counts = Counter(each.camera for each in self._waiting.values())
        return max(
            self._waiting.values(),
            key=lambda each: (each.verdict.doubt is None, counts[each.camera]),
        )


def _judge(sightings: list[Sighting], lesson: Lesson) -> list[Sighting]:
    # The serving learner belongs to the loop's thread, so this one lacks its evolution.
    learner, setups = Learner(lesson.taught, "off"), lesson.syllabus.cameras
    limits = [classes_allowed(setups.get(each.camera), each.region) for each in sightings]
    masks = {names: class_mask(lesson, names) for names in set(limits)}
    answers = learner.answer(
        np.stack([each.embedding for each in sightings]), np.stack([masks[n] for n in limits])
    )
    return [
        replace(each, verdict=Verdict.of(lesson, answers, row), judged_by=lesson.digest)
        for row, each in enumerate(sightings)
    ]


def group_by_look(sightings: list[Sighting]) -> list[list[Sighting]]:
    """The largest first. A fixed camera's frames are all alike, so large groups are split too."""
    from scipy.cluster import hierarchy  # slow to import, and most runs never need it

    if len(sightings) < 2:
        return [sightings] if sightings else []
    x = np.stack([each.embedding for each in sightings])
    groups, branches = [], [hierarchy.to_tree(hierarchy.linkage(x, "average", "cosine"))]
    while branches:
        branch = branches.pop()
        if branch.count <= GROUP_FRAMES and branch.dist <= 1 - ALIKE_COSINE:
            groups.append([sightings[index] for index in branch.pre_order()])
        else:
            branches += [branch.left, branch.right]
    return sorted(groups, key=lambda group: (-len(group), -max(s.timestamp for s in group)))
