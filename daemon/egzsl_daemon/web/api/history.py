"""What all replicas' cameras saw in the past. Times are in milliseconds since 1970."""

from time import time_ns
from typing import Annotated

import msgspec
from msgspec.structs import replace
from starlette.exceptions import HTTPException

from egzsl_daemon.clients.events import FrameRef
from egzsl_daemon.clients.past_frames import SEARCHED_MILLISECONDS
from egzsl_daemon.history.queries import History, Interval, Query
from egzsl_daemon.messages.commands import Box, Count
from egzsl_daemon.pipeline.cameras import WHOLE
from egzsl_daemon.web.api.context import Call, Console, Json

ROWS_A_PAGE = 12
INTERVALS_A_ROW = 300

_Time = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Partition = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


def timeline(console: Console, call: Call) -> Json:
    """A row for each camera or, of one camera, for each region. Objects get rows of their own."""
    history, search = console.past.history, call.query("search", str, "").casefold()
    cameras = history.cameras()
    if "camera" in call.request.query_params:
        name = call.query("camera", str)
        regions = [[WHOLE, *each.regions] for each in cameras if each.camera == name]
        places = [(name, r) for own in regions for r in own if search in r.casefold()]
    else:
        places = [(each.camera, WHOLE) for each in cameras if search in each.camera.casefold()]
    part, paging = call.page(len(places), ROWS_A_PAGE)
    shown = Query(since=call.query("since", _Time), until=call.query("until", _Time))
    queries = (
        replace(shown, camera=camera, region=region, objects=objects)
        for camera, region in places[part]
        for objects in (False, True)
    )
    rows = (_row(history, query, call.query("at", _Time)) for query in queries)
    return paging | {
        "rows": list(filter(None, rows)),
        "now": time_ns() // 10**6,
        "caught_up_at": history.caught_up_at,
        "problem": console.past.problem,
    }


def moment(console: Console, call: Call) -> Json:
    """One row at one time: its interval, if it has one, and a frame of it, if one is still held."""
    time, track = call.query("at", _Time), call.query("track", Count, 0)
    camera, region = call.query("camera", str), call.query("region", str)
    query = Query(camera=camera, region=region, objects=call.query("objects", bool))
    found = console.past.history.at(time, query)
    interval = max(found, key=lambda each: each.track == track, default=None)
    if interval is None:
        return {"interval": None, "frame": None, "box": None}
    # An object's box is known only in the frames of its events.
    nearest = None if query.objects else _frame_near(console, interval, time)
    frame = nearest or interval.frame
    return {"interval": interval, "frame": frame, "box": _box(console, interval)}


def past_frame(console: Console, call: Call) -> tuple[FrameRef, bytes]:
    place = call.query("partition", _Partition), call.query("offset", Count)
    frame = FrameRef(call.query("camera", str), *place, call.query("timestamp", _Time))
    if (picture := console.past.pictures.of(frame)) is None:
        raise HTTPException(404, "its topic no longer holds a picture of this frame")
    return frame, picture


def _row(history: History, query: Query, time: int) -> Json | None:
    totals = history.totals(query)
    if query.objects and not totals:
        return None
    drawn = history.timeline(query, INTERVALS_A_ROW)
    return {
        "camera": query.camera,
        "region": query.region,
        "objects": query.objects,
        "intervals": list(map(_brief, drawn.intervals)),
        "resolution": drawn.resolution,
        "totals": totals,
        "at": list(map(_brief, history.at(time, query))),
    }


def _frame_near(console: Console, interval: Interval, time: int) -> FrameRef | None:
    """The next frame, unless that already has another answer. Then an earlier one."""
    for since in (time, max(interval.start, time - SEARCHED_MILLISECONDS)):
        frame = console.past.pictures.find(interval.camera, since)
        if frame and frame.timestamp < interval.end:
            return frame
    return None


def _brief(interval: Interval) -> Json:
    return {name: getattr(interval, name) for name in ("label", "status", "start", "end", "track")}


def _box(console: Console, interval: Interval) -> Box | None:
    """What a shot would be cut to. A region's box is today's, and None if it has been deleted."""
    if interval.box:
        left, top, right, bottom = interval.box
        return left, top, right, bottom
    setup = console.trained.label_state.cameras.get(interval.camera)
    region = setup.regions.get(interval.region) if setup else None
    return region.box if region else None
