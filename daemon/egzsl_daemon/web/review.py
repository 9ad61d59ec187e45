"""The frames that wait for a person's word: few, all different, the most useful first."""

import threading
from collections import Counter, deque
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np

from egzsl_daemon.adaptation.snapshot import Snapshot
from egzsl_daemon.arrays import Floats
from egzsl_daemon.messages.frames import Frame
from egzsl_daemon.pipeline.cameras import Camera
from egzsl_daemon.pipeline.classify import Batch, classify
from egzsl_daemon.pipeline.views import Job, View
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.web.samples import FrameSample, Verdict

FRAMES = 120
DISMISSALS_REMEMBERED = 500
GROUP_FRAMES = 12
SAME_COSINE = 0.985
ALIKE_COSINE = 0.88


class ReviewQueue:
    def __init__(self) -> None:
        self._waiting: dict[str, FrameSample] = {}  # oldest first
        # Both with the name of the lesson that taught the frame, if any, for when it is undone.
        self._dismissed: deque[tuple[str | None, Floats]] = deque(maxlen=DISMISSALS_REMEMBERED)
        self._taught: deque[tuple[str, FrameSample]] = deque(maxlen=FRAMES)
        self._looks: Floats | None = None
        self._lock = threading.Lock()

    def offer(self, batch: Batch, row: int) -> None:
        """Take a picture in, unless one just like it was seen, or all that wait are of more use."""
        if self._has_seen(batch.x[row]):
            return
        sample = FrameSample.of(batch, row)
        with self._lock:
            rivals = [*self._waiting.values(), sample]
        if len(rivals) > FRAMES and _least_useful(rivals) is sample:
            return
        sample = sample.cropped()
        with self._lock:
            self._admit(sample)

    def find(self, id: str) -> FrameSample | None:
        return self._waiting.get(id)

    def dismiss(self, samples: list[FrameSample], taught_in: str | None = None) -> None:
        with self._lock:
            for sample in samples:
                waited = self._waiting.pop(sample.id, None)
                if waited and taught_in:
                    self._taught.append((taught_in, waited))
                self._dismissed.append((taught_in, sample.embedding))
            self._looks = None

    def waiting(self, snapshot: Snapshot) -> list[FrameSample]:
        """Answered again after each lesson, which may have settled some or brought some back."""
        trained = snapshot.trained
        with self._lock:
            self._bring_back(trained.label_state)
            stale = [
                each
                for each in self._waiting.values()
                if each.judged_by != (trained.digest, trained.label_state.cameras.get(each.camera))
            ]
        judged = _judge(stale, snapshot) if stale else []
        with self._lock:
            self._waiting |= {each.id: each for each in judged if each.id in self._waiting}
            return list(self._waiting.values())

    def _admit(self, sample: FrameSample) -> None:
        self._waiting[sample.id] = sample
        if len(self._waiting) > FRAMES:
            del self._waiting[_least_useful(list(self._waiting.values())).id]
        self._looks = None

    def _bring_back(self, label_state: LabelState) -> None:
        sessions = {
            name: label_state.session_of_lesson(name) for name, _ in self._dismissed if name
        }
        if undone := {name for name, session in sessions.items() if session and session.undone}:
            for name, sample in self._taught:
                if name in undone:
                    self._admit(sample)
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


def _least_useful(samples: list[FrameSample]) -> FrameSample:
    """One that has since been answered. Else, of the camera with the most and its commonest doubt,
    the widest margin if that doubt is "unsure", and otherwise the oldest."""
    cameras = Counter(each.camera for each in samples)
    doubts = Counter((each.camera, each.verdict.doubt) for each in samples)

    def uselessness(sample: FrameSample) -> tuple[float, ...]:
        camera, doubt = sample.camera, sample.verdict.doubt
        margin = sample.verdict.margin if doubt == "unsure" else 0
        return doubt is None, cameras[camera], doubts[camera, doubt], margin

    return max(samples, key=uselessness)


def _judge(samples: list[FrameSample], snapshot: Snapshot) -> list[FrameSample]:
    """As if each came again, already encoded."""
    setups = snapshot.trained.label_state.cameras
    jobs = [
        Job(0, 0, 0, Frame(s.embedding, s.camera), Camera(s.camera, 0), setups.get(s.camera))
        for s in samples
    ]
    views = [View(job, s.region, patches=s.patches) for job, s in zip(jobs, samples, strict=True)]
    batch = classify(snapshot, jobs, views, np.stack([each.embedding for each in samples]))
    digest = snapshot.trained.digest
    return [
        replace(each, verdict=Verdict.of(batch, row), judged_by=(digest, jobs[row].setup))
        for row, each in enumerate(samples)
    ]


def in_order_of_use(samples: list[FrameSample]) -> list[list[FrameSample]]:
    """Unsure groups go by their smallest margin, and take turns with those that may be new.

    The margin says little of a new thing, whose class has no score at all.
    """
    novel: list[list[FrameSample]] = []
    unsure: list[list[FrameSample]] = []
    for group in group_by_look(samples):
        group.sort(key=lambda each: (each.verdict.doubt == "unsure", each.verdict.margin))
        (unsure if group[0].verdict.doubt == "unsure" else novel).append(group)
    unsure.sort(key=lambda group: group[0].verdict.margin)
    return list(filter(None, chain.from_iterable(zip_longest(unsure, novel))))


def group_by_look(samples: list[FrameSample]) -> list[list[FrameSample]]:
    """The largest first. A fixed camera's frames are all alike, so large groups are split too."""
    from scipy.cluster import hierarchy  # slow to import, and most runs never need it

    if len(samples) < 2:
        return [samples] if samples else []
    x = np.stack([each.embedding for each in samples])
    groups, branches = [], [hierarchy.to_tree(hierarchy.linkage(x, "average", "cosine"))]
    while branches:
        branch = branches.pop()
        if branch.count <= GROUP_FRAMES and branch.dist <= 1 - ALIKE_COSINE:
            groups.append([samples[index] for index in branch.pre_order()])
        else:
            branches += [branch.left, branch.right]
    return sorted(groups, key=lambda group: (-len(group), -max(s.timestamp for s in group)))
