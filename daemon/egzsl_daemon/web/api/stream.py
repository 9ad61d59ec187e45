"""What the cameras see, and what the model has made of it."""

import time

import msgspec

from egzsl_daemon.service.describe import NEWCOMERS_LISTED
from egzsl_daemon.web.api.context import Call, Console, Json
from egzsl_daemon.web.review import group_by_look

CAMERAS_A_PAGE = 24
SILENT_SECONDS = 60


def overview(console: Console, _: Call) -> Json:
    """What every page needs."""
    status = console.daemon.status()
    status.cameras = []
    loop = console.daemon.loop
    waiting = console.lookout.review.waiting(console.lesson) if loop else []
    return {
        "status": status,
        "starting": None if loop else console.daemon.why_not_ready(),
        "to_review": sum(each.verdict.doubt is not None for each in waiting),
    }


def cameras(console: Console, call: Call) -> Json:
    known, owned = console.loop.steward.model.cameras, console.loop.feed.partitions.copy()
    search = call.query("search", str, "").casefold()
    found = {
        camera.name: camera.answered_at
        for camera in known.regulars() + known.newcomers()[-NEWCOMERS_LISTED:]
        if camera.partition in owned and camera.answered_at and search in camera.name.casefold()
    }
    part, paging = call.page(len(found), CAMERAS_A_PAGE)
    listed = [
        _camera(console, name)
        | {"silent_since": found[name] if found[name] < time.time() - SILENT_SECONDS else None}
        for name in sorted(found)[part]
    ]
    return paging | {"cameras": listed}


def camera(console: Console, call: Call) -> Json:
    return _camera(console, call.query("camera", str), hold=True)


def _camera(console: Console, name: str, hold: bool = False) -> Json:
    views = console.lookout.live.follow(name)
    if hold and views:
        console.lookout.shown.hold(views)
    return {
        "name": name,
        "setup": console.lesson.syllabus.cameras.get(name),
        "views": [console.describe(view) for view in views],
    }


def events(console: Console, _: Call) -> list[msgspec.Raw]:
    """Newest first."""
    records = console.loop.recent_events.copy()
    return [msgspec.Raw(record.value) for record in reversed(records) if record.value]


def review(console: Console, _: Call) -> Json:
    waiting = console.lookout.review.waiting(console.lesson)
    for each in waiting:
        console.lookout.shown.hold([each])
    doubtful = [each for each in waiting if each.verdict.doubt]
    return {
        "groups": [list(map(console.describe, group)) for group in group_by_look(doubtful)],
        "answered": [console.describe(each) for each in waiting if not each.verdict.doubt],
    }


def evolution(console: Console, _: Call) -> Json:
    steward = console.loop.steward
    summary, classes = steward.evolution, console.lesson.syllabus.classes
    named = [
        facts | {"name": classes[class_id].name}
        for class_id, facts in summary["classes"].items()
        if class_id in classes
    ]
    return summary | {"classes": named, "events": list(reversed(steward.recent_events.copy()))}
