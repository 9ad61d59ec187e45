"""What each camera sees, and what is amiss with it."""

import re
import time

from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.service.describe import NEWCOMERS_LISTED
from egzsl_daemon.serving.cameras import WHOLE, Camera
from egzsl_daemon.web.api.context import Call, Console, Json
from egzsl_daemon.web.sightings import Sighting

CAMERAS_A_PAGE = 24
STALE_SECONDS = 60


def listing(console: Console, call: Call) -> Json:
    known, owned = console.loop.steward.model.cameras, console.loop.feed.partitions.copy()
    search = call.query("search", str, "").casefold()
    found = [
        camera
        for camera in known.regulars() + known.newcomers()[-NEWCOMERS_LISTED:]
        if camera.partition in owned and _has_sent(camera) and search in camera.name.casefold()
    ]
    found.sort(key=lambda camera: (_as_people_count(camera.name), camera.name))
    part, paging = call.page(len(found), CAMERAS_A_PAGE)
    return paging | {"cameras": [_describe(console, each) for each in found[part]]}


def one(console: Console, call: Call) -> Json:
    name, known = call.query("camera", str), console.loop.steward.model.cameras
    for camera in known.regulars() + known.newcomers():
        if camera.name == name and _has_sent(camera):
            return _describe(console, camera, hold=True)
    setup = console.lesson.syllabus.cameras.get(name)
    return {"name": name, "seen": False, "setup": setup, "views": []}


def freshness(camera: Camera, stamped_at: float | None, now: float) -> Json:
    """Times are in seconds. `stamped_at` is the time that its latest frame states."""
    # A refusal matters while it is recent, or while no good frame has come since.
    refusing = camera.refused_at and camera.refused_at > camera.answered_at - STALE_SECONDS
    # `camera.silent` allows for a slow pace, but the picture is old all the same.
    silent = camera.answered_at and (camera.silent or camera.answered_at < now - STALE_SECONDS)
    return {
        "silent_since": camera.answered_at if silent else None,
        "off_time": stamped_at is not None and abs(camera.answered_at - stamped_at) > STALE_SECONDS,
        "refused": {"frames": camera.refused, "reason": camera.refusal} if refusing else None,
    }


def _describe(console: Console, camera: Camera, hold: bool = False) -> Json:
    setup = console.lesson.syllabus.cameras.get(camera.name)
    views = console.lookout.live.follow(camera.name)
    if hold and views:
        console.lookout.shown.hold(views)
    return freshness(camera, views[0].timestamp / 1000 if views else None, time.time()) | {
        "name": camera.name,
        "seen": True,
        "elsewhere": camera.partition not in console.loop.feed.partitions,
        "setup": setup,
        "views": [console.describe(view) for view in views if _still_drawn(view, setup)],
    }


def _has_sent(camera: Camera) -> bool:
    return bool(camera.answered_at or camera.refused)


def _still_drawn(view: Sighting, setup: CameraSetup | None) -> bool:
    region = setup.regions.get(view.region) if setup else None
    return view.region == WHOLE or (region is not None and region.box == view.box)


def _as_people_count(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold())
