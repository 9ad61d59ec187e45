"""What a receiver is sent."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from egzsl_daemon.clients.events import CameraEvent, FrameRef
from egzsl_daemon.text import duration, printable

LISTED, DESCRIBED = 100, 10
"""How many of the alerts in a summary are in its JSON, and how many kinds of them in its words."""


class Alert(msgspec.Struct, kw_only=True):
    id: str
    """The same each time that it is sent."""
    alert: str
    """The rule's name."""
    title: str = ""
    message: str = ""
    camera: str | None
    region: str | None = None
    label: str | None = None
    status: str
    score: float | None = None
    timestamp: int
    track: int | None = None
    box: tuple[float, float, float, float] | None = None
    frame: FrameRef | None = None
    count: int = 1
    """Above 1 it is a summary, which shows the newest of that many alerts."""
    earlier: list[Alert] = []

    @property
    def what(self) -> str:
        place = " / ".join(filter(None, (self.camera or "a camera", self.region)))
        return printable(f"{self.label or self.status} at {place}")

    @property
    def when(self) -> str:
        return f"{datetime.fromtimestamp(self.timestamp / 1000).astimezone():%F %T %Z}"


def alert_of(rule: str, region: str, event: CameraEvent, least_milliseconds: int = 0) -> Alert:
    same = event.group, event.camera, event.track, event.label, event.status, event.timestamp
    alert = Alert(
        id=_digest((rule, region, event.offset, *same)),
        alert=rule,
        camera=event.camera,
        region=region or None,
        label=event.label,
        status=event.status,
        score=event.score,
        timestamp=event.timestamp,
        track=event.track,
        box=event.box,
        frame=event.frame,
    )
    lasted = f", for {duration(least_milliseconds / 1000)} or more" if least_milliseconds else ""
    alert.title = f"{printable(rule)}: {alert.what}"
    alert.message = f"{alert.what}, {alert.when}{lasted}"
    return alert


def summary_of(alerts: Sequence[Alert], unlisted: int = 0) -> Alert:
    """One message for several. `unlisted` more came before them, and are only counted."""
    *earlier, newest = alerts = sorted(alerts, key=lambda each: each.timestamp)
    count = len(alerts) + unlisted
    if count == 1:
        return newest
    kinds = Counter(each.title for each in alerts).most_common(DESCRIBED)
    lines = [f"{number:,} x {title}" for title, number in kinds]
    if rest := count - sum(number for _, number in kinds):
        lines.append(f"{rest:,} more")
    return replace(
        newest,
        id=_digest([each.id for each in alerts]),
        title=f"{count:,} alerts, most recently {newest.what}",
        message="\n".join([f"From {alerts[0].when} to {newest.when}:", *lines]),
        count=count,
        earlier=earlier[-LISTED:],
    )


def _digest(facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:16]
