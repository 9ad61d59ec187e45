"""What each camera sees, and what is amiss with it."""

import time

from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.monitoring.status import CameraStatus
from egzsl_daemon.pipeline.cameras import WHOLE
from egzsl_daemon.text import natural_order
from egzsl_daemon.training.spot_checks import accuracy_of
from egzsl_daemon.web.api.context import Call, Console, Json
from egzsl_daemon.web.samples import FrameSample

CAMERAS_A_PAGE = 24
STALE_SECONDS = 60


def listing(console: Console, call: Call) -> Json:
    cameras, search = console.loop.cameras, call.query("search", str, "").casefold()
    names = [n for n in cameras.names(console.loop.status.partitions) if search in n.casefold()]
    names.sort(key=lambda name: (natural_order(name.casefold()), name))
    part, paging = call.page(len(names), CAMERAS_A_PAGE)
    listed = filter(None, map(cameras.status, names[part]))
    return paging | {"cameras": [_describe(console, camera) for camera in listed]}


def one(console: Console, call: Call) -> Json:
    name = call.query("camera", str)
    if camera := console.loop.cameras.status(name):
        return _describe(console, camera, in_full=True)
    return _from_the_log(console, name) | {"seen": False, "views": []}


def freshness(camera: CameraStatus, stamped_at: float | None, now: float) -> Json:
    """Times are in seconds. `stamped_at` is the time that its latest frame states."""
    last = camera.last_frame_at
    # A refusal matters while it is recent, or while no good frame has come since.
    refusing = camera.refused_at and camera.refused_at > last - STALE_SECONDS
    # The status allows for a slow pace, but the picture is old all the same.
    silent = last and (camera.status == "silent" or last < now - STALE_SECONDS)
    return {
        "silent_since": last if silent else None,
        "off_time": stamped_at is not None and abs(last - stamped_at) > STALE_SECONDS,
        "refused": {"frames": camera.refused, "reason": camera.refusal} if refusing else None,
    }


def _describe(console: Console, camera: CameraStatus, in_full: bool = False) -> Json:
    name = camera.name or ""
    known, views = _from_the_log(console, name), console.sampler.live.follow(name)
    if in_full and views:
        console.sampler.shown.hold(views)
    drawn = (view for view in views if _still_drawn(view, known["setup"]))
    return {
        **known,
        **freshness(camera, views[0].timestamp / 1000 if views else None, time.time()),
        "seen": True,
        "elsewhere": camera.partition not in console.loop.status.partitions,
        "views": [console.describe(view, with_map=in_full) for view in drawn],
    }


def _from_the_log(console: Console, name: str) -> Json:
    label_state = console.trained.label_state
    accuracy = accuracy_of(label_state.spot_checks.get(name, ()), time.time())
    return {"name": name, "setup": label_state.cameras.get(name), "accuracy": accuracy}


def _still_drawn(view: FrameSample, setup: CameraSetup | None) -> bool:
    region = setup.regions.get(view.region) if setup else None
    return view.region == WHOLE or (region is not None and region.box == view.box)
