"""What each camera sees, and what is amiss with it."""

import time
from collections import Counter
from collections.abc import Iterable

import msgspec

from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.monitoring.status import CameraAccuracy, CameraStatus
from egzsl_daemon.pipeline.cameras import WHOLE
from egzsl_daemon.pipeline.views import classes_allowed
from egzsl_daemon.text import class_key, natural_order
from egzsl_daemon.training.spot_checks import accuracy_of
from egzsl_daemon.web.api.context import Call, Console, Json
from egzsl_daemon.web.samples import FrameSample, is_backdrop

CAMERAS_A_PAGE = 24
STALE_SECONDS = 60
# With more regions, a tile has only their counts, and only the anomalous ones have a heat map.
REGIONS_ON_A_TILE, REGIONS_MAPPED = 6, 16


def listing(console: Console, call: Call) -> Json:
    cameras, search = console.loop.cameras, call.query("search", str, "").casefold()
    names = [n for n in cameras.names(console.loop.status.partitions) if search in n.casefold()]
    names.sort(key=lambda name: (natural_order(name.casefold()), name))
    part, paging = call.page(len(names), CAMERAS_A_PAGE)
    listed = filter(None, map(cameras.status, names[part]))
    return paging | {"cameras": [_tile(console, camera) for camera in listed]}


def one(console: Console, call: Call) -> Json:
    name = call.query("camera", str)
    setup = console.trained.label_state.cameras.get(name)
    known = {
        "name": name,
        "set_up": setup is not None,
        "setup": msgspec.structs.asdict(setup or CameraSetup(name)),  # with its defaults
        "accuracy": _accuracy(console, name),
    }
    if (camera := console.loop.cameras.status(name)) is None:
        return known | {"seen": False, "views": [], "objects": None, "region_counts": []}
    views, objects = _latest(console, name)
    if views:
        console.sampler.shown.hold(views + (objects or []))
    few = len(views) - 1 <= REGIONS_MAPPED
    described = [
        console.describe(view, few or (view.verdict.anomaly or 0) > 1)
        | _as_zone(console, view, objects)
        for view in views
    ]
    return {
        **known,
        **_summary(console, camera, views, objects),
        "seen": True,
        "views": described,
        "objects": objects and [console.describe(each) for each in objects],
    }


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


def _tile(console: Console, camera: CameraStatus) -> Json:
    name = camera.name or ""
    views, objects = _latest(console, name)
    listed = views if len(views) - 1 <= REGIONS_ON_A_TILE else views[:1]
    return {
        **_summary(console, camera, views, objects),
        "name": name,
        "accuracy": _accuracy(console, name),
        "views": [
            console.describe(view, with_map=False) | _as_zone(console, view, objects)
            for view in listed
        ],
    }


def _as_zone(console: Console, view: FrameSample, objects: list[FrameSample] | None) -> Json:
    """The objects in a region, and whether they are all that it is there for."""
    if objects is None or view.region == WHOLE:
        return {}
    inside = (each for each in objects if each.object and view.region in each.object.zones)
    only = is_backdrop(console.snapshot, view.camera, view.region)
    return {"object_counts": _counts(inside), "zone_only": only}


def _latest(console: Console, name: str) -> tuple[list[FrameSample], list[FrameSample] | None]:
    """The frame with its regions, and its objects, as far as the set-up still has them."""
    setup, samples = (
        console.trained.label_state.cameras.get(name),
        console.sampler.live.follow(name),
    )
    views = [each for each in samples if not each.object and _still_drawn(each, setup)]
    searched = setup and setup.objects and views and views[0].objects_cut is not None
    return views, [each for each in samples if each.object] if searched else None


def _summary(
    console: Console,
    camera: CameraStatus,
    views: list[FrameSample],
    objects: list[FrameSample] | None,
) -> Json:
    setup = console.trained.label_state.cameras.get(camera.name or "")
    answered = (v for v in views[1:] if not is_backdrop(console.snapshot, v.camera, v.region))
    return {
        **freshness(camera, views[0].timestamp / 1000 if views else None, time.time()),
        "elsewhere": camera.partition not in console.loop.status.partitions,
        "region_counts": _counts(view for view in answered if _still_allowed(view, setup)),
        "object_counts": objects and _counts(objects),
        "objects_cut": objects is not None and views[0].objects_cut,
    }


def _counts(views: Iterable[FrameSample]) -> list[Json]:
    """By name and not by size, so that each keeps its place. Those without a label come last."""
    counts = Counter((view.verdict.label, view.verdict.status) for view in views)
    order = sorted(counts, key=lambda answer: (answer[0] is None, answer[0] or answer[1]))
    return [{"label": key[0], "status": key[1], "count": counts[key]} for key in order]


def _accuracy(console: Console, name: str) -> CameraAccuracy:
    return accuracy_of(console.trained.label_state.spot_checks.get(name, ()), time.time())


def _still_allowed(view: FrameSample, setup: CameraSetup | None) -> bool:
    label, allowed = view.verdict.label, classes_allowed(setup, view.region)
    if label is None or allowed is None or label in allowed:
        return True
    return class_key(label) in map(class_key, allowed)


def _still_drawn(view: FrameSample, setup: CameraSetup | None) -> bool:
    region = setup.regions.get(view.region) if setup else None
    return view.region == WHOLE or (region is not None and region.box == view.box)
