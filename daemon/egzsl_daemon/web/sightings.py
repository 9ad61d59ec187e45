"""Frames as the console remembers them: in memory only, and free of their batch."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from typing import Literal

import msgspec

from egzsl_daemon.arrays import Floats, Pixels
from egzsl_daemon.messages.commands import Box
from egzsl_daemon.messages.outputs import AnswerStatus, Ranked
from egzsl_daemon.serving.batch import Batch
from egzsl_daemon.serving.cameras import WHOLE

SURE_SCORE = 0.7
SHOWN_FRAMES, SHOWN_BYTES = 500, 64 * 2**20

Doubt = Literal["unknown", "unsure"]


class Verdict(msgspec.Struct, frozen=True):
    label: str | None
    status: AnswerStatus
    top: list[Ranked]
    doubt: Doubt | None

    @classmethod
    def of(cls, batch: Batch, row: int) -> "Verdict":
        classes, answers = batch.lesson.taught.curriculum.classes, batch.answers
        ranking = zip(answers.top[row].tolist(), answers.scores[row].tolist(), strict=True)
        top = [Ranked(classes[index].name, round(score, 4)) for index, score in ranking if score]
        return cls(batch.labels[row], batch.statuses[row], top, doubt_about(batch, row))


def doubt_about(batch: Batch, row: int) -> Doubt | None:
    """Why a person could help with a view. A blank one shows nothing to name."""
    match batch.statuses[row]:
        case "unknown":
            return "unknown"
        case "known" | "background" if batch.answers.scores[row, 0] < SURE_SCORE:
            return "unsure"
    return None


@dataclass(frozen=True, eq=False)
class Sighting:
    """One view of one frame: the whole of it, or a region."""

    id: str
    camera: str
    region: str
    timestamp: int
    picture: bytes | None
    """An image file; None for a frame that came as an embedding."""
    box: Box | None
    """The part of `picture` that this view is."""
    pixels: Pixels | None
    embedding: Floats
    verdict: Verdict
    judged_by: str
    """The digest of the lesson behind the verdict."""

    @classmethod
    def of(cls, batch: Batch, row: int) -> "Sighting":
        job, region, pixels, _ = batch.rows[row]
        regions = job.setup.regions if job.setup else {}
        place = [WHOLE, *regions].index(region)
        return cls(
            id=f"{job.timestamp}-{job.partition}-{job.offset}-{place}",
            camera=job.camera.name,
            region=region,
            timestamp=job.timestamp,
            picture=job.frame.content if isinstance(job.frame.content, bytes) else None,
            box=regions[region].box if place else None,
            pixels=pixels,
            embedding=batch.x[row].copy(),
            verdict=Verdict.of(batch, row),
            judged_by=batch.lesson.digest,
        )


def size_of(views: list[Sighting]) -> int:
    """The bytes that the views of one frame hold. They share its picture."""
    arrays = (array for view in views for array in (view.pixels, view.embedding))
    return len(views[0].picture or b"") + sum(a.nbytes for a in arrays if a is not None)


class Shown:
    """The frames last shown to a browser, so that a person teaches the one that they saw."""

    def __init__(self) -> None:
        self._frames: OrderedDict[tuple[str, ...], list[Sighting]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def hold(self, views: list[Sighting]) -> None:
        ids = tuple(view.id for view in views)
        with self._lock:
            if ids not in self._frames:
                self._frames[ids] = views
                self._bytes += size_of(views)
            self._frames.move_to_end(ids)
            while self._bytes > SHOWN_BYTES or len(self._frames) > SHOWN_FRAMES:
                self._bytes -= size_of(self._frames.popitem(last=False)[1])

    def find(self, id: str) -> Sighting | None:
        with self._lock:
            found = (views[ids.index(id)] for ids, views in self._frames.items() if id in ids)
            return next(found, None)
