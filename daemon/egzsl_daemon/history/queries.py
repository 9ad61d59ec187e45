"""Questions to the index. Each scans one covering index at most once, however wide it asks."""

import json
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from egzsl_daemon.clients.events import FrameRef
from egzsl_daemon.errors import UserError
from egzsl_daemon.history.database import FOREVER, NO_OFFSET, NO_TRACK, Files, connect
from egzsl_daemon.text import class_key, natural_order


class Query(msgspec.Struct, frozen=True, kw_only=True):
    """None matches all. The unnamed camera is "", and so is the whole frame as a region."""

    camera: str | None = None
    region: str | None = None
    label: str | None = None
    """A class, or a status such as unknown."""
    since: int = 0
    until: int = FOREVER
    objects: bool | None = None
    """True for tracks alone, False for settled states alone."""


class Interval(msgspec.Struct, gc=False):
    camera: str
    region: str
    label: str | None
    status: str
    start: int
    end: int
    ongoing: bool
    track: int | None
    score: float | None
    box: list[float] | None
    frame: FrameRef | None
    """The one that settled it."""


class Total(msgspec.Struct, gc=False):
    camera: str
    region: str
    label: str | None
    status: str
    objects: bool
    count: int
    seconds: float


class Timeline(msgspec.Struct):
    intervals: list[Interval]
    resolution: int
    """0 if none is left out. Otherwise those are given that span a multiple of this."""


class CameraSpan(msgspec.Struct):
    camera: str
    regions: list[str]
    first: int
    last: int


# An open interval ends with the last frame that showed it, or now while the next is not overdue.
_END = f"""CASE WHEN i.end < {FOREVER} THEN i.end ELSE (
    SELECT CASE WHEN :now - min(seen, last) BETWEEN 0 AND patience THEN :now
                ELSE max(i.start, min(seen, last)) END
    FROM subjects JOIN cameras USING (camera) WHERE id = i.subject) END"""
_OVERLAPS = f"i.start < :until AND i.end >= :since AND (i.start >= :since OR {_END} > :since)"
_SERIES = """ifnull(camera = :camera, 1) AND ifnull(region = :region, 1)
    AND ifnull(key = :label, 1) AND ifnull(objects = :objects, 1)"""
_MATCHING = f"{_OVERLAPS} AND i.series IN (SELECT id FROM series WHERE {_SERIES})"


class History:
    """Any thread or process may ask. Times are in milliseconds since 1970."""

    def __init__(self, state_dir: Path) -> None:
        self._files = Files(state_dir)

    @property
    def caught_up_at(self) -> int | None:
        """When the index last held all that the topics did."""
        with suppress(OSError):
            return int(self._files.caught_up.stat().st_mtime * 1000)
        return None

    def cameras(self) -> list[CameraSpan]:
        rows = self._select(
            """SELECT camera, json_group_array(DISTINCT region) FILTER (WHERE region != ''),
                      min((SELECT start FROM intervals WHERE series = s.id ORDER BY end LIMIT 1)),
                      last
               FROM series AS s JOIN cameras USING (camera) GROUP BY camera"""
        )
        found = [
            CameraSpan(camera, sorted(json.loads(regions), key=natural_order), first, last)
            for camera, regions, first, last in rows
            if first is not None
        ]
        return sorted(found, key=lambda each: natural_order(each.camera))

    def states(self) -> list[str]:
        """The classes and statuses that it holds, as `class_key` spells them."""
        return [key for (key,) in self._select("SELECT DISTINCT key FROM series")]

    def intervals(self, query: Query, limit: int = 1_000) -> list[Interval]:
        """The newest that overlap the query's range, whole, and the oldest of them first."""
        return self._intervals(query, limit)

    def at(self, moment: int, query: Query) -> list[Interval]:
        found = self._intervals(replace(query, since=moment, until=moment + 1), FOREVER)
        return sorted(found, key=_place)

    def timeline(self, query: Query, limit: int = 5_000) -> Timeline:
        """For drawing: a range with too many intervals is sampled at even steps."""
        ((count, first, last),) = self._select(
            f"SELECT count(*), min(start), max(start) FROM {self._matching(query)}", query
        )
        if count <= limit:
            return Timeline(self._intervals(query, limit), 0)
        ((rows,),) = self._select(
            f"SELECT count(*) FROM (SELECT DISTINCT camera, region, objects FROM series "
            f"WHERE {_SERIES})",
            query,
        )
        step = 1 + (last - max(first, query.since)) // max(1, limit // rows - 2)
        spanning = f"AND (i.start - 1) / {step} < (i.end - 1) / {step}"
        return Timeline(self._intervals(query, limit, spanning), step)

    def totals(self, query: Query) -> list[Total]:
        """How often and how long each state held within the query's range."""
        rows = self._select(
            f"""SELECT camera, region, nullif(label, ''), status, objects, count(*),
                       total(min({_END}, :until) - max(i.start, :since)) / 1000
                FROM series CROSS JOIN intervals AS i INDEXED BY by_series ON i.series = series.id
                WHERE {_SERIES} AND {_OVERLAPS} GROUP BY series.id""",
            query,
        )
        totals = [Total(c, r, label, s, bool(o), n, t) for c, r, label, s, o, n, t in rows]
        return sorted(totals, key=lambda each: (*_place(each), each.objects, -each.seconds))

    def _intervals(self, query: Query, limit: int, condition: str = "") -> list[Interval]:
        rows = self._select(
            f"""SELECT s.camera, s.region, c.label, c.status, i.start, {_END}, i.end, :now, track,
                       score, box, partition, i.offset, i.time
                FROM (SELECT rowid AS found FROM {self._matching(query)} {condition}
                      ORDER BY start DESC LIMIT {limit:d})
                CROSS JOIN intervals AS i ON i.rowid = found
                JOIN series AS s ON s.id = i.series
                JOIN subjects ON subjects.id = i.subject
                -- The + drops a column's type, which would keep `changes` from using its key.
                JOIN changes AS c ON (c.subject, c.time, c.offset) = (i.subject, +i.time, +i.offset)
                ORDER BY i.start, i.end, s.camera, s.region""",
            query,
        )
        return list(map(_interval, rows))

    def _matching(self, query: Query) -> str:
        """A query for few of the series reads only those. Others go through all by time."""
        ((share,),) = self._select(f"SELECT ifnull(avg({_SERIES}), 0) FROM series", query)
        index = "by_series" if share <= 0.5 else "by_start"
        return f"intervals AS i INDEXED BY {index} WHERE {_MATCHING}"

    def _select(self, statement: str, query: Query | None = None) -> list[Any]:
        query = query or Query()
        label = query.label and class_key(query.label)
        values = asdict(query) | {"label": label, "now": int(time.time() * 1000) + 1}
        try:
            with closing(connect(self._files)) as database:
                return database.execute(statement, values).fetchall()
        except (sqlite3.Error, OSError) as error:
            raise UserError(f"cannot read the history in {self._files.folder}: {error}") from error
        except (OverflowError, UnicodeEncodeError) as error:
            raise UserError(f"history cannot be asked for that: {error}") from error


def _interval(row: Any) -> Interval:
    camera, region, label, status, start, end, stored_end, now, track, score, box, *frame = row
    return Interval(
        camera,
        region,
        label,
        status,
        start,
        end,
        ongoing=stored_end == FOREVER and end == now,
        track=None if track == NO_TRACK else track,
        score=score,
        box=box and json.loads(box),
        frame=None if frame[0] is None or frame[1] == NO_OFFSET else FrameRef(camera, *frame),
    )


def _place(item: Interval | Total) -> tuple[str, str]:
    return natural_order(item.camera), natural_order(item.region)
