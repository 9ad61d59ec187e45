"""Takes events and runs of frames, in any order and any number of times, and derives intervals.

A state lasts from the event that settled it to the next that differs, for as long as there are
frames. Each new fact marks its subjects as stale from its time on, and `derive` mends them.
"""

import json
import sqlite3
from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from egzsl_daemon.clients.events import CameraEvent
from egzsl_daemon.history import spans
from egzsl_daemon.history.database import FOREVER, NO_OFFSET, NO_TRACK
from egzsl_daemon.history.spans import Span
from egzsl_daemon.text import class_key

LONGEST_REPLAY = 60_000
"""How far a crash is taken to set a camera back. It bounds a search."""


class _Subject(NamedTuple):
    id: int
    camera: str
    region: str
    track: int
    seen: int
    began: int | None
    ended: bool


class _Change(NamedTuple):
    time: int
    offset: int
    label: str | None
    status: str
    zones: str | None


class Intervals:
    """It leaves transactions to its caller."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute
        self._stale: dict[int, int] = {}
        self._series = cache(self._find_series)

    def add_frame(self, camera: str, time: int) -> None:
        self._run(
            """INSERT INTO cameras VALUES (?, ?, 0, NULL)
               ON CONFLICT DO UPDATE SET last = excluded.last WHERE last < excluded.last""",
            (camera, time),
        )

    def add_event(self, event: CameraEvent) -> None:
        camera, time = event.camera or "", event.timestamp
        self.add_frame(camera, 0 if event.of_silence else time)
        if event.of_silence:
            self.add_pause(camera, "", time, paused=event.status == "silent")
            return
        zones = box = None
        if event.track is None:
            subject = self._subject(camera, event.region or "", NO_TRACK, FOREVER)
            self._mark(subject, time)
        else:
            if event.phase == "began":
                self._drop_repeated(event)
            subject = self.add_sighting(camera, event.track, time)
            self._run(
                "UPDATE subjects SET began = ?, ended = ended OR ? WHERE id = ?",
                (event.began, event.phase == "ended", subject),
            )
            self._mark(subject, -FOREVER)
            zones, box = json.dumps(event.zones), event.box and json.dumps(event.box)
        frame = NO_OFFSET if event.offset is None else event.offset, event.partition
        self._run(
            "REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (subject, time, *frame, event.label, event.status, event.score, zones, box),
        )

    def add_sighting(self, camera: str, track: int, time: int) -> int:
        """A track lasts until it was last seen, so one whose end a crash has lost ends too."""
        return self._subject(camera, "", track, time)

    def add_pause(self, camera: str, region: str, time: int, paused: bool) -> None:
        self._run("REPLACE INTO pauses VALUES (?, ?, ?, ?)", (camera, region, time, paused))
        self._mark_camera(camera, time)

    def add_run(self, camera: str, first: int, last: int, unread: bool = False) -> None:
        query = """SELECT first, last FROM runs WHERE camera = ? AND last <= ? AND NOT unread
                   ORDER BY last DESC LIMIT 1"""
        latest = self._run(query, (camera, FOREVER)).fetchone()
        # The latest run's intervals are open, so they go on with it.
        if unread or not (latest and latest[0] <= first <= latest[1]):
            before = self._run(query, (camera, first)).fetchone()
            self._mark_camera(camera, before[1] if before else -FOREVER)
        touched = self._run(
            """DELETE FROM runs WHERE camera = ? AND last >= ? AND first <= ? AND unread = ?
               RETURNING first, last""",
            (camera, first, last, unread),
        )
        (joined,) = spans.union([(first, last), *touched])
        self._run("INSERT INTO runs VALUES (?, ?, ?, ?)", (camera, *joined, unread))

    def derive(self) -> None:
        stale, self._stale = self._stale, {}
        for number, since in stale.items():
            subject = _Subject(*self._one("SELECT * FROM subjects WHERE id = ?", number))
            (start,) = self._one(
                "SELECT max(start) FROM intervals WHERE subject = ? AND start < ?", number, since
            )
            start = -FOREVER if start is None or subject.track != NO_TRACK else start
            self._run("DELETE FROM intervals WHERE subject = ? AND start >= ?", (number, start))
            for row in self._intervals(subject, start):
                self._run("INSERT INTO intervals VALUES (?, ?, ?, ?, ?, ?)", (number, *row))

    def _drop_repeated(self, event: CameraEvent) -> None:
        """A track that is found again after a crash replaces what there was of it."""
        query = """SELECT id, box FROM subjects INDEXED BY subjects_by_seen
                   JOIN changes ON subject = id AND time = :time
                   WHERE camera = :camera AND seen BETWEEN :time AND :last AND track < :track"""
        values = {"camera": event.camera or "", "track": event.track, "time": event.timestamp}
        rows = self._run(query, values | {"last": event.timestamp + LONGEST_REPLAY})
        for subject, box in rows.fetchall():
            if event.is_object_at(box and json.loads(box)):
                self._run("DELETE FROM subjects WHERE id = ?", (subject,))
                self._stale.pop(subject, None)

    def _intervals(self, subject: _Subject, since: int) -> Iterator[tuple[int, ...]]:
        rows = self._run(
            """SELECT time, offset, label, status, zones FROM changes
               WHERE subject = :id AND time >=
                 ifnull((SELECT max(time) FROM changes WHERE subject = :id AND time <= :since), 0)
               ORDER BY time, offset""",
            {"id": subject.id, "since": since},
        )
        changes = [_Change(*row) for row in rows]
        if not changes:
            return
        # A track is reported a few frames after it began.
        start = max(since, min(changes[0].time, subject.began or FOREVER))
        covered = self._covered(subject, start)
        zones = {change: json.loads(change.zones) for change in changes if change.zones}
        for region in {subject.region}.union(*zones.values()):
            states = [
                (each.label, each.status)
                if region in (subject.region, *zones.get(each, ()))
                else ()
                for each in changes
            ]
            firsts = [next(same) for _, same in groupby(range(len(states)), states.__getitem__)]
            times = [start, *(max(start, changes[i].time) for i in firsts[1:]), FOREVER]
            for index, (first, last) in zip(firsts, pairwise(times), strict=True):
                if states[index]:
                    objects = subject.track != NO_TRACK
                    series = self._series(subject.camera, region, objects, *states[index])
                    for part in spans.within(covered, first, last):
                        yield series, *part, *changes[index][:2]

    def _covered(self, subject: _Subject, since: int) -> list[Span]:
        """When the subject was in view. The latest run is open, and queries find its end."""
        runs = self._run(
            """SELECT first, last, unread FROM runs WHERE camera = :camera AND last >= min(:since,
               (SELECT max(last) FROM runs WHERE camera = :camera)) AND first <= :seen""",
            {"camera": subject.camera, "since": since, "seen": subject.seen},
        ).fetchall()
        (latest,) = self._one("SELECT max(last) FROM runs WHERE camera = ?", subject.camera)
        read = [(first, FOREVER if last == latest else last) for first, last, u in runs if not u]
        unread = [(first, last) for first, last, u in runs if u]
        if latest is None:
            unread = [(-FOREVER, FOREVER)]
        if unread:
            unread = spans.intersection(unread, self._unpaused(subject.camera, ""))
        covered = spans.union(read + unread)
        if subject.region:
            return spans.intersection(covered, self._unpaused(subject.camera, subject.region))
        return [
            (first, last if last == FOREVER and not subject.ended else min(last, subject.seen))
            for first, last in covered
            if first <= subject.seen
        ]

    def _unpaused(self, camera: str, region: str) -> list[Span]:
        query = "SELECT time, paused FROM pauses WHERE camera = ? AND region = ? ORDER BY time"
        return spans.unpaused(self._run(query, (camera, region)))

    def _subject(self, camera: str, region: str, track: int, seen: int) -> int:
        query = """INSERT INTO subjects (camera, region, track, seen) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET seen = max(seen, excluded.seen) RETURNING id"""
        return int(self._one(query, camera, region, track, seen)[0])

    def _find_series(
        self, camera: str, region: str, objects: bool, label: str | None, status: str
    ) -> int:
        query = """INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET key = key RETURNING id"""
        key = class_key(label or status)
        return int(self._one(query, camera, region, objects, label or "", status, key)[0])

    def _mark(self, subject: int, since: int) -> None:
        self._stale[subject] = min(since, self._stale.get(subject, FOREVER))

    def _mark_camera(self, camera: str, since: int) -> None:
        query = "SELECT id FROM subjects WHERE camera = ? AND seen >= ?"
        for (subject,) in self._run(query, (camera, since)):
            self._mark(subject, since)

    def _one(self, query: str, *values: object) -> Any:
        (row,) = self._run(query, values).fetchall()
        return row
