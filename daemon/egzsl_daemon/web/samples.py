"""Frames as the console remembers them: in memory only, and free of their batch."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal

import msgspec
from cachetools import LRUCache

from egzsl_daemon.adaptation.snapshot import Snapshot
from egzsl_daemon.arrays import Floats
from egzsl_daemon.messages.commands import Box, CameraSetup
from egzsl_daemon.messages.outputs import AnswerStatus, ObjectAnswer, Ranked
from egzsl_daemon.model.cameras.patches import Patches, view_name
from egzsl_daemon.pipeline.cameras import WHOLE
from egzsl_daemon.pipeline.classify import Batch
from egzsl_daemon.pipeline.objects import Found
from egzsl_daemon.pipeline.views import Job, View
from egzsl_daemon.training.shots import kept_picture

SURE_SCORE = 0.9
SHOWN_FRAMES, SHOWN_BYTES = 500, 64 * 2**20
SAMPLE_BYTES = 2_500  # a sample's own objects, its ranking and its anomaly map

Doubt = Literal["unknown", "unsure", "anomalous"]


class Verdict(msgspec.Struct, frozen=True):
    label: str | None
    status: AnswerStatus
    top: list[Ranked]
    doubt: Doubt | None
    anomaly: float | None = None
    anomaly_map: Floats | None = None
    """Over the padded square that the encoder saw."""

    @classmethod
    def of(cls, batch: Batch, row: int) -> Verdict:
        classes, answers = batch.snapshot.classifier.base.training_set.classes, batch.answers
        ranking = zip(answers.top[row].tolist(), answers.scores[row].tolist(), strict=True)
        top = [Ranked(classes[index].name, round(score, 4)) for index, score in ranking if score]
        own = answers.by_camera[row]
        anomaly = (own.anomaly, own.anomaly_map) if own else ()
        return cls(batch.labels[row], batch.statuses[row], top, doubt_about(batch, row), *anomaly)

    @property
    def margin(self) -> float:
        """Between the two best scores. A shot teaches the most where it is small."""
        best, second, *_ = [each.score for each in self.top] + [0.0, 0.0]
        return best - second


def doubt_about(batch: Batch, row: int) -> Doubt | None:
    """Why a person could help with a view. A blank one shows nothing to name."""
    own = batch.answers.by_camera[row]
    match batch.statuses[row]:
        case "unknown":
            return "unknown"
        case "known" | "background" if batch.answers.scores[row, 0] < SURE_SCORE:
            return "unsure"
        case "known" | "background" if own and own.anomaly > 1:  # its class's name vouched for it
            return "anomalous"
    return None


def is_backdrop(snapshot: Snapshot, camera: str, region: str) -> bool:
    """Whoever draws regions or finds objects cares about those, and not about the whole frame.

    With objects, a region is only a zone to count them in, until it has shots or a limit.
    """
    if (setup := snapshot.trained.label_state.cameras.get(camera)) is None:
        return False
    if region == WHOLE:
        return bool(setup.regions or setup.objects)
    if not setup.objects or (region in setup.regions and setup.regions[region].classes):
        return False
    return view_name(camera, region) not in snapshot.trained.base.cameras.by_camera


@dataclass(frozen=True, eq=False)
class FrameSample:
    """One view of one frame: the whole of it, a region, or an object."""

    id: str
    camera: str
    region: str
    timestamp: int
    picture: bytes | None
    """An image file; None for a frame that came as an embedding."""
    box: Box | None
    """The part of `picture` that this view is."""
    embedding: Floats
    patches: Patches | None
    """Only to answer it again, and fifty times the size of the embedding."""
    verdict: Verdict
    judged_by: tuple[str, CameraSetup | None]
    """The digest of the lesson behind the verdict, and the camera's set-up."""
    answered_id: str | None
    """The id of the verdict's best class, which outlasts a rename."""
    spot_check: bool = False
    object: ObjectAnswer | None = None
    objects_cut: bool | None = None
    """None unless objects were looked for in its frame."""

    @classmethod
    def of(cls, batch: Batch, row: int, with_patches: bool = False) -> FrameSample:
        view = batch.views[row]
        job, classes = view.job, batch.snapshot.classifier.base.training_set.classes
        objects = batch.objects.get((job.partition, job.offset))
        return cls(
            id=f"{job.timestamp}-{job.partition}-{job.offset}-{view.region}",
            camera=job.camera.name,
            region=view.region,
            timestamp=job.timestamp,
            picture=job.frame.content if isinstance(job.frame.content, bytes) else None,
            box=view.box,
            embedding=batch.x[row].copy(),
            patches=view.patches if with_patches else None,
            verdict=Verdict.of(batch, row),
            judged_by=(batch.snapshot.trained.digest, job.setup),
            answered_id=classes[batch.answers.top[row, 0]].id if classes else None,
            objects_cut=objects.cut if objects else None,
        )

    @classmethod
    def of_object(cls, batch: Batch, job: Job, found: Found) -> FrameSample:
        """This frame's crop, with the embedding and the answer that pool all of its track's."""
        view, answer = View(job, WHOLE, found.crop), found.answer
        rows = [view], found.x[None], None, found.answers, [answer.label], [answer.status]
        sample = cls.of(Batch([job], batch.snapshot, *rows), 0)
        return replace(sample, id=f"{answer.track}-{sample.id}", object=answer)

    @property
    def subject(self) -> Hashable:
        """The same for all frames of a track."""
        return (self.camera, self.object.track) if self.object else self.id

    def cropped(self) -> FrameSample:
        """With only its own part of the picture, at the size of a shot."""
        assert self.picture is not None
        return replace(self, picture=kept_picture(self.picture, self.box), box=None)

    def as_spot_check(self) -> FrameSample:
        """Under an id of its own: a reply counts only if the frame was asked about at random."""
        return replace(self, id=f"check-{self.id}", spot_check=True)


def size_of(views: list[FrameSample]) -> int:
    """The bytes that the views of one frame hold. They share its picture."""
    patches = sum(view.patches.codes.nbytes for view in views if view.patches)
    each = SAMPLE_BYTES + views[0].embedding.nbytes
    return len(views[0].picture or b"") + patches + len(views) * each


class ShownFrames:
    """The frames last shown to a browser, so that a person teaches the one that they saw."""

    def __init__(self) -> None:
        self._frames: LRUCache[frozenset[str], list[FrameSample]] = LRUCache(
            SHOWN_BYTES, lambda views: max(size_of(views), SHOWN_BYTES // SHOWN_FRAMES)
        )
        self._lock = threading.Lock()

    def hold(self, views: list[FrameSample]) -> None:
        with self._lock:
            self._frames[frozenset(view.id for view in views)] = views

    def find(self, id: str) -> FrameSample | None:
        with self._lock:
            views = next((self._frames[ids] for ids in self._frames if id in ids), [])
        return next((view for view in views if view.id == id), None)
