"""What the model has made of the stream."""

import msgspec

from egzsl_daemon.web.api.context import Call, Console, Json
from egzsl_daemon.web.review import group_by_look


def overview(console: Console, _: Call) -> Json:
    """What every page needs."""
    status = console.daemon.status()
    status.cameras, status.sessions = [], []
    loop = console.daemon.loop
    waiting = console.sampler.review.waiting(console.snapshot) if loop else []
    return {
        "status": status,
        "starting": None if loop else console.daemon.why_not_ready(),
        "to_review": sum(each.verdict.doubt is not None for each in waiting),
    }


def events(console: Console, _: Call) -> list[msgspec.Raw]:
    """Newest first."""
    records = console.loop.status.recent_events
    return [msgspec.Raw(record.value) for record in reversed(records) if record.value]


def review(console: Console, _: Call) -> Json:
    waiting = console.sampler.review.waiting(console.snapshot)
    for each in waiting:
        console.sampler.shown.hold([each])
    doubtful = [each for each in waiting if each.verdict.doubt]
    return {
        "groups": [list(map(console.describe, group)) for group in group_by_look(doubtful)],
        "answered": [console.describe(each) for each in waiting if not each.verdict.doubt],
    }


def evolution(console: Console, _: Call) -> Json:
    snapshot = console.snapshot
    summary, classes = snapshot.evolution, snapshot.trained.label_state.classes
    named = [
        facts | {"name": classes[class_id].name}
        for class_id, facts in summary["classes"].items()
        if class_id in classes
    ]
    return summary | {"classes": named, "events": snapshot.recent_events[::-1]}
