"""When each camera had frames. Only predictions tell: a daemon that is down sends no events."""

import sqlite3
from collections.abc import Iterable
from statistics import median_low

import msgspec
from cachetools import LRUCache

from egzsl_daemon import limits
from egzsl_daemon.clients.events import Name, Number, Time
from egzsl_daemon.history.database import FOREVER
from egzsl_daemon.history.intervals import Intervals

LEAST_PATIENCE = 10_000
USUAL_PAUSES, RECENT_PAUSES = 3, 5
"""A gap is a pause of over three usual ones, judged by the last five, and over ten seconds."""


class _Region(msgspec.Struct, gc=False):
    region: Name


class _Object(msgspec.Struct, gc=False):
    track: Number


class Answered(msgspec.Struct, gc=False):
    """The little of a prediction that history needs."""

    timestamp: Time
    camera: Name | None = None
    group: str | None = None
    skipped: bool = False
    regions: tuple[_Region, ...] = ()
    objects: tuple[_Object, ...] = ()


class _Pace(msgspec.Struct):
    previous: int = -FOREVER
    pauses: list[int] = []
    regions: tuple[_Region, ...] = ()
    unread: bool = True
    """Its frames since `previous` may have had predictions that expired."""

    @property
    def patience(self) -> int:
        return max(LEAST_PATIENCE, USUAL_PAUSES * median_low(self.pauses or [0]))


class Coverage:
    def __init__(self, database: sqlite3.Connection, intervals: Intervals) -> None:
        self._database = database
        self._intervals = intervals
        rows = database.execute("SELECT camera, pace FROM cameras WHERE pace IS NOT NULL")
        self._paces = {name: msgspec.json.decode(pace, type=_Pace) for name, pace in rows}
        # Keys are sometimes frames' ids, which would each become a camera.
        self._seen_once: LRUCache[str, Answered] = LRUCache(limits.CAMERAS)

    def note_loss(self) -> None:
        """Predictions expired unread, so the events alone must speak for that time."""
        for camera, pace in self._paces.items():
            pace.unread = True
            self._save(camera, pace)

    def add(self, frames: Iterable[Answered]) -> None:
        by_camera: dict[str, list[Answered]] = {}
        for frame in frames:
            by_camera.setdefault(frame.camera or "", []).append(frame)
        for camera, own in by_camera.items():
            if first := self._seen_once.pop(camera, None):
                own.insert(0, first)
            if camera in self._paces or len(own) > 1:
                self._add(camera, self._paces.setdefault(camera, _Pace()), own)
            else:
                self._seen_once[camera] = own[0]

    def _add(self, camera: str, pace: _Pace, frames: list[Answered]) -> None:
        intervals, tracks = self._intervals, {}
        intervals.add_frame(camera, max(frame.timestamp for frame in frames))
        first = last = pace.previous
        for frame in frames:
            time = frame.timestamp
            pause = time - pace.previous
            if abs(pause) > LEAST_PATIENCE and abs(pause) > pace.patience:
                if first >= 0:
                    intervals.add_run(camera, first, last)
                if pace.unread and pause > 0:
                    intervals.add_run(camera, pace.previous, time, unread=True)
                first = last = time
            first, last = min(first, time), max(last, time)
            if pause > 0 and not pace.unread:
                pace.pauses = [*pace.pauses[1 - RECENT_PAUSES :], pause]
            if frame.regions != pace.regions:
                self._note_regions(camera, pace, frame)
            for each in frame.objects:
                tracks[each.track] = time
            pace.previous, pace.unread = time, False
        intervals.add_run(camera, first, last)
        for track, time in tracks.items():
            intervals.add_sighting(camera, track, time)
        self._save(camera, pace)

    def _note_regions(self, camera: str, pace: _Pace, frame: Answered) -> None:
        """A region that is deleted gets no last event."""
        before, now = ({each.region for each in side.regions} for side in (pace, frame))
        for region in before ^ now:
            self._intervals.add_pause(camera, region, frame.timestamp, paused=region in before)
        pace.regions = frame.regions

    def _save(self, camera: str, pace: _Pace) -> None:
        self._database.execute(
            "UPDATE cameras SET patience = ?, pace = ? WHERE camera = ?",
            (pace.patience, msgspec.json.encode(pace), camera),
        )
