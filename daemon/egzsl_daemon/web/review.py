"""The frames that wait for a person's word: few, all different, and grouped by look."""

import threading
from collections import Counter, deque
from dataclasses import replace

import numpy as np

from egzsl_daemon.adaptation.snapshot import Snapshot
from egzsl_daemon.arrays import Floats
from egzsl_daemon.messages.frames import Frame
from egzsl_daemon.pipeline.cameras import Camera
from egzsl_daemon.pipeline.classify import Batch, classify
from egzsl_daemon.pipeline.views import Job, View
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.shots import kept_picture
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
        """Take a picture in, unless one just like it is waiting or was dismissed."""
        if self._has_seen(batch.x[row]):
            return
        sample = FrameSample.of(batch, row)
        assert sample.picture is not None
        sample = replace(sample, picture=kept_picture(sample.picture, sample.box), box=None)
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
            stale = [each for each in self._waiting.values() if each.judged_by != trained.digest]
        judged = _judge(stale, snapshot) if stale else []
        with self._lock:
            self._waiting |= {each.id: each for each in judged if each.id in self._waiting}
            return list(self._waiting.values())

    def _admit(self, sample: FrameSample) -> None:
        self._waiting[sample.id] = sample
        if len(self._waiting) > FRAMES:
            del self._waiting[self._most_dispensable().id]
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

    def _most_dispensable(self) -> FrameSample:
        """One that has since been answered, else the oldest of the camera with the most."""
        counts = Counter(each.camera for each in self._waiting.values())
        return max(
            self._waiting.values(),
            key=lambda each: (each.verdict.doubt is None, counts[each.camera]),
        )


def _judge(samples: list[FrameSample], snapshot: Snapshot) -> list[FrameSample]:
    """As if each came again, as an embedding."""
    setups = snapshot.trained.label_state.cameras
    jobs = [
        Job(0, 0, 0, Frame(s.embedding, s.camera), Camera(s.camera, 0), setups.get(s.camera))
        for s in samples
    ]
    views = [View(job, each.region) for job, each in zip(jobs, samples, strict=True)]
    batch = classify(snapshot, jobs, views, np.stack([each.embedding for each in samples]))
    return [
        replace(each, verdict=Verdict.of(batch, row), judged_by=snapshot.trained.digest)
        for row, each in enumerate(samples)
    ]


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
