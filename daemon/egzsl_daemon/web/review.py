"""The frames that wait for a person's word: few, all different, the most useful first."""

import threading
from collections import Counter, deque
from collections.abc import Hashable
from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from egzsl_daemon.adaptation.snapshot import Snapshot
from egzsl_daemon.arrays import Floats
from egzsl_daemon.messages.frames import Frame
from egzsl_daemon.pipeline.cameras import Camera
from egzsl_daemon.pipeline.classify import classify
from egzsl_daemon.pipeline.views import Job, View
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.web.samples import FrameSample, Verdict, is_backdrop

FRAMES = 120
DISMISSALS_REMEMBERED = 500
GROUP_FRAMES = 12
SAME_COSINE = 0.985
ALIKE_COSINE = 0.88


class _Dismissal(NamedTuple):
    lesson: str | None
    """The one that taught it, if any, for when that is undone."""
    subject: Hashable
    look: Floats


class ReviewQueue:
    def __init__(self) -> None:
        self._waiting: dict[Hashable, FrameSample] = {}  # by subject, oldest first
        self._dismissed: deque[_Dismissal] = deque(maxlen=DISMISSALS_REMEMBERED)
        self._taught: deque[tuple[str, FrameSample]] = deque(maxlen=FRAMES)  # with its lesson
        self._looks: Floats | None = None
        self._lock = threading.Lock()

    @property
    def has_room(self) -> bool:
        return len(self._waiting) < FRAMES

    def offer(self, sample: FrameSample) -> None:
        """Take it in, unless one just like it was seen, or all that wait are of more use."""
        if earlier := self._waiting.get(sample.subject):
            self._follow_track(earlier, sample)
            return
        if not sample.verdict.doubt or self._has_seen(sample):
            return
        with self._lock:
            rivals = [*self._waiting.values(), sample]
        if len(rivals) > FRAMES and _least_useful(rivals) is sample:
            return
        sample = sample.cropped()
        with self._lock:
            self._admit(sample)

    def find(self, id: str) -> FrameSample | None:
        with self._lock:
            return next((each for each in self._waiting.values() if each.id == id), None)

    def dismiss(self, samples: list[FrameSample], taught_in: str | None = None) -> None:
        with self._lock:
            for sample in samples:
                waited = self._waiting.pop(sample.subject, None)
                if waited and taught_in:
                    self._taught.append((taught_in, waited))
                self._dismissed.append(_Dismissal(taught_in, sample.subject, sample.embedding))
            self._looks = None

    def waiting(self, snapshot: Snapshot) -> list[FrameSample]:
        """Answered again after each lesson, which may have settled some or brought some back."""
        trained = snapshot.trained
        with self._lock:
            self._bring_back(trained.label_state)
            self._drop_backdrops(snapshot)
            stale = [
                each
                for each in self._waiting.values()
                if each.judged_by != (trained.digest, trained.label_state.cameras.get(each.camera))
            ]
        judged = _judge(stale, snapshot) if stale else []
        with self._lock:
            for before, after in zip(stale, judged, strict=True):
                self._swap(before, after)
            return list(self._waiting.values())

    def _follow_track(self, earlier: FrameSample, later: FrameSample) -> None:
        """A track waits once, with its latest answer and its largest crop."""
        if _area(later) > _area(earlier):
            later = later.cropped()
        else:
            answer = {name: getattr(later, name) for name in ("embedding", "verdict", "judged_by")}
            later = replace(earlier, **answer)
        with self._lock:
            self._swap(earlier, later)
            self._looks = None

    def _swap(self, before: FrameSample, after: FrameSample) -> None:
        if self._waiting.get(before.subject) is before:  # it may have left meanwhile
            self._waiting[before.subject] = after

    def _admit(self, sample: FrameSample) -> None:
        self._waiting[sample.subject] = sample
        if len(self._waiting) > FRAMES:
            del self._waiting[_least_useful(list(self._waiting.values())).subject]
        self._looks = None

    def _bring_back(self, label_state: LabelState) -> None:
        lessons = {each.lesson for each in self._dismissed if each.lesson}
        sessions = {name: label_state.session_of_lesson(name) for name in lessons}
        if undone := {name for name, session in sessions.items() if session and session.undone}:
            for name, sample in self._taught:
                if name in undone:
                    self._admit(sample)
            self._taught = deque((each for each in self._taught if each[0] not in undone), FRAMES)
            kept = (each for each in self._dismissed if each.lesson not in undone)
            self._dismissed, self._looks = deque(kept, DISMISSALS_REMEMBERED), None

    def _drop_backdrops(self, snapshot: Snapshot) -> None:
        """Those that came before their camera had regions or objects."""
        for subject, each in list(self._waiting.items()):
            if not each.object and is_backdrop(snapshot, each.camera, each.region):
                del self._waiting[subject]
                self._looks = None

    def _has_seen(self, sample: FrameSample) -> bool:
        with self._lock:
            if sample.object and any(each.subject == sample.subject for each in self._dismissed):
                return True
            if self._looks is None:
                looks = [each.embedding for each in self._waiting.values()]
                looks += [each.look for each in self._dismissed]
                self._looks = np.array(looks, np.float32).reshape(-1, len(sample.embedding))
            return bool((self._looks @ sample.embedding >= SAME_COSINE).any())


def _area(sample: FrameSample) -> float:
    left, top, right, bottom = sample.object.box if sample.object else (0, 0, 0, 0)
    return (right - left) * (bottom - top)


def _least_useful(samples: list[FrameSample]) -> FrameSample:
    """One that has since been answered. Else, of the camera with the most and its commonest kind,
    the widest margin if that kind is unsure, and otherwise the oldest."""

    def kind(sample: FrameSample) -> Hashable:
        return sample.camera, sample.object is None, sample.verdict.doubt

    cameras, kinds = Counter(each.camera for each in samples), Counter(map(kind, samples))

    def uselessness(sample: FrameSample) -> tuple[float, ...]:
        doubt = sample.verdict.doubt
        margin = sample.verdict.margin if doubt == "unsure" else 0
        return doubt is None, cameras[sample.camera], kinds[kind(sample)], margin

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
