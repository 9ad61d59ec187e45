"""What the model has made of the stream."""

import msgspec

from egzsl_daemon.web.api.context import Call, Console, Json
from egzsl_daemon.web.review import in_order_of_use
from egzsl_daemon.web.samples import FrameSample

SPOT_CHECKS_SHOWN = 4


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
        "to_check": len(_spot_checks(console)) if loop else 0,
    }


def events(console: Console, _: Call) -> list[msgspec.Raw]:
    """Newest first."""
    records = console.loop.status.recent_events
    return [msgspec.Raw(record.value) for record in reversed(records) if record.value]


def review(console: Console, _: Call) -> Json:
    waiting = console.sampler.review.waiting(console.snapshot)
    checks = _spot_checks(console)
    for each in (*waiting, *checks):
        console.sampler.shown.hold([each])
    doubtful = [each for each in waiting if each.verdict.doubt]
    return {
        "groups": [list(map(console.describe, group)) for group in in_order_of_use(doubtful)],
        "spot_checks": list(map(console.describe, checks)),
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


def _spot_checks(console: Console) -> list[FrameSample]:
    return list(filter(console.answered, console.sampler.spot_checks.waiting()))[:SPOT_CHECKS_SHOWN]
