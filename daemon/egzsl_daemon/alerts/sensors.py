"""What every camera and region shows now, for receivers that display it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache

from egzsl_daemon import limits
from egzsl_daemon.alerts.answers import Answer
from egzsl_daemon.clients.events import CameraEvent

LOST_AFTER_MILLISECONDS = 30_000
"""A crash leaves tracks without a last event. No other is left out of predictions this long."""


@dataclass(slots=True)
class _Camera:
    settled: dict[str, CameraEvent] = field(default_factory=dict)
    """By region, where "" is the whole frame."""
    answered: dict[str, tuple[str | None, str]] = field(default_factory=dict)
    """The last label and status of those that settled before the events that were read."""
    tracks: dict[int, tuple[CameraEvent, int]] = field(default_factory=dict)
    """Each one's last event, and when it was last seen."""
    regions: set[str] = field(default_factory=lambda: {""})
    silent: bool = False

    def reading(self, region: str) -> dict[str, Any] | None:
        """None if the region was deleted, and empty while nothing is known of it."""
        if region not in self.regions:
            return None
        event = None if self.silent else self.settled.get(region)
        if event:
            label, status = event.label, event.status
        elif self.silent:
            label, status = None, "silent"
        elif region in self.answered:
            label, status = self.answered[region]
        else:
            return {}
        inside = (each for each, _ in self.tracks.values() if region in ("", *each.zones))
        return {
            "state": label or status,
            "label": label,
            "status": status,
            "score": event and event.score,
            "since": event and event.timestamp,
            "objects": dict(Counter(each.label or each.status for each in inside)),
        }


class Sensors:
    def __init__(self, holds: Callable[[str], bool]) -> None:
        """`holds` tells whether a camera's events come here, and not to another sender."""
        self._holds = holds
        # Keys are sometimes frames' ids, which would each become a camera.
        self._seen_once: LRUCache[str, bool] = LRUCache(limits.CAMERAS)
        self._cameras: defaultdict[str, _Camera] = defaultdict(_Camera)
        self._changed: set[tuple[str, str]] = set()

    def note_event(self, event: CameraEvent) -> None:
        name = event.camera or ""
        camera, regions = self._cameras[name], {event.region or "", *event.zones}
        camera.regions |= regions
        if event.of_silence or camera.silent:
            camera.silent, regions = event.status == "silent", camera.regions
        if event.track is not None:
            if before := camera.tracks.pop(event.track, None):
                regions = regions.union(before[0].zones)
            if event.phase != "ended":
                camera.tracks[event.track] = event, event.timestamp
        elif not event.of_silence:
            camera.settled[event.region or ""] = event
        self._changed |= {(name, region) for region in regions}

    def note_answer(self, answer: Answer) -> None:
        """Without an event, regions are deleted, tracks are lost and a state lasts for months."""
        name = answer.camera or ""
        if name not in self._cameras and not self._seen_once.pop(name, False):
            self._seen_once[name] = bool(name) and self._holds(name)
            return
        camera = self._cameras[name]
        now = {each.region: (each.label, each.status) for each in (answer, *answer.regions)}
        unsettled = {region: now[region] for region in now.keys() - camera.settled.keys()}
        changed = now.keys() ^ camera.regions
        changed |= {region for region, _ in unsettled.items() - camera.answered.items()}
        camera.regions, camera.answered = set(now), unsettled
        shown = {each.track for each in answer.objects}
        for track, (event, seen) in list(camera.tracks.items()):
            if track in shown:
                camera.tracks[track] = event, answer.timestamp
            elif answer.timestamp - seen > LOST_AFTER_MILLISECONDS:
                del camera.tracks[track]
                changed |= {"", *event.zones}
        self._changed |= {(name, region) for region in changed}

    def take(self, everything: bool) -> Iterator[tuple[str, str, dict[str, Any] | None]]:
        """Each changed camera and region with its reading, which is None if it was deleted."""
        changed, self._changed = self._changed, set()
        if everything:
            changed |= {(name, r) for name, camera in self._cameras.items() for r in camera.regions}
        for name, region in sorted(changed):
            if (reading := self._cameras[name].reading(region)) != {}:
                yield name, region, reading
