"""The frames that wait for a person's word: few, all different, and grouped by look."""

import threading
from collections import Counter, deque
from dataclasses import replace

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.learning.learner import Learner
from egzsl_daemon.lessons.lesson import Lesson
from egzsl_daemon.lessons.shots import kept_picture
from egzsl_daemon.lessons.syllabus import Syllabus
from egzsl_daemon.messages.frames import Frame
from egzsl_daemon.serving.batch import Batch, Row
from egzsl_daemon.serving.cameras import Camera
from egzsl_daemon.serving.classifier import Classifier
from egzsl_daemon.serving.intake import Job
from egzsl_daemon.web.sightings import Sighting, Verdict

FRAMES = 120
DISMISSALS_REMEMBERED = 500
GROUP_FRAMES = 12
SAME_COSINE = 0.985
ALIKE_COSINE = 0.88


class ReviewQueue:
    def __init__(self) -> None:
        self._waiting: dict[str, Sighting] = {}  # oldest first
        # Both with the name of the lesson that taught the frame, if any, for when it is undone.
        self._dismissed: deque[tuple[str | None, Floats]] = deque(maxlen=DISMISSALS_REMEMBERED)
        self._taught: deque[tuple[str, Sighting]] = deque(maxlen=FRAMES)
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
            self._admit(sighting)

    def find(self, id: str) -> Sighting | None:
        return self._waiting.get(id)

    def dismiss(self, sightings: list[Sighting], taught_in: str | None = None) -> None:
        with self._lock:
            for sighting in sightings:
                waited = self._waiting.pop(sighting.id, None)
                if waited and taught_in:
                    self._taught.append((taught_in, waited))
                self._dismissed.append((taught_in, sighting.embedding))
            self._looks = None

    def waiting(self, lesson: Lesson) -> list[Sighting]:
        """Answered again after each lesson, which may have settled some or brought some back."""
        with self._lock:
            self._bring_back(lesson.syllabus)
            stale = [each for each in self._waiting.values() if each.judged_by != lesson.digest]
        judged = _judge(stale, lesson) if stale else []
        with self._lock:
            self._waiting |= {each.id: each for each in judged if each.id in self._waiting}
            return list(self._waiting.values())

    def _admit(self, sighting: Sighting) -> None:
        self._waiting[sighting.id] = sighting
        if len(self._waiting) > FRAMES:
            del self._waiting[self._most_dispensable().id]
        self._looks = None

    def _bring_back(self, syllabus: Syllabus) -> None:
        sessions = {name: syllabus.session_of_lesson(name) for name, _ in self._dismissed if name}
        if undone := {name for name, session in sessions.items() if session and session.undone}:
            for name, sighting in self._taught:
                if name in undone:
                    self._admit(sighting)
            self._taught = deque((each for each in self._taught if each[0] not in undone), FRAMES)
            kept = (each for each in self._dismissed if each[0] not in undone)
            self._dismissed, self._looks = deque(kept, DISMISSALS_REMEMBERED), None

    def _has_seen(self, embedding: Floats) -> bool:
        with self._lock:
            if self._looks is None:
                looks = [each.embedding for each in self._waiting.values()]
                looks += [look for _, look in self._dismissed]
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
    """As if each came again, as an embedding."""
    setups = lesson.syllabus.cameras
    jobs = [
        Job(0, 0, 0, Frame(s.embedding, s.camera), Camera(s.camera, 0), setups.get(s.camera))
        for s in sightings
    ]
    rows = [Row(job, each.region) for job, each in zip(jobs, sightings, strict=True)]
    # The serving learner belongs to the loop's thread, so this one lacks its evolution.
    classifier = Classifier(lesson, Learner(lesson.taught, "off"))
    batch = classifier.answer(jobs, rows, np.stack([each.embedding for each in sightings]))
    return [
        replace(each, verdict=Verdict.of(batch, row), judged_by=lesson.digest)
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
