"""The [alerts.NAME] and [receivers.NAME] tables of the config file."""

import re
from functools import cached_property
from typing import Annotated

import msgspec

from egzsl_daemon.clients.events import CameraEvent
from egzsl_daemon.text import class_key

Names = str | Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] | None
"""One name, or a list. None is all."""
Duration = float | str
"""Seconds, or text such as "5m"."""

_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400}


def milliseconds(duration: Duration) -> int:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(s|m|min|h|d|)", str(duration).strip())
    if found is None:
        raise ValueError(f'{duration!r} is not a duration; write seconds, or "30s", "5m" or "2h"')
    return round(float(found[1]) * _UNITS[found[2]] * 1000)


def listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names or ()


class Rule(msgspec.Struct, rename="kebab", forbid_unknown_fields=True, dict=True):
    cameras: Names = None
    zones: Names = None
    classes: Names = None
    """Statuses count too. Without any, it is every class and unknown."""
    objects: bool | None = None
    min_duration: Duration = 0
    cooldown: Duration = 60
    to: Names = None

    def __post_init__(self) -> None:
        self.wait, self.pause = milliseconds(self.min_duration), milliseconds(self.cooldown)

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(class_key, listed(self.classes)))

    def places(self, event: CameraEvent) -> list[str]:
        """The regions in which an event shows what the rule asks for. "" is the whole frame."""
        tracked, zones = event.track is not None, listed(self.zones)
        if self.cameras is not None and (event.camera or "") not in listed(self.cameras):
            return []
        if self.classes is None:
            wanted = event.status in ("known", "unknown")
        else:
            wanted = class_key(event.label or event.status) in self._keys
        if event.of_silence:
            return [""] if wanted and event.status == "silent" else []
        if not wanted or event.phase == "ended" or self.objects not in (None, tracked):
            return []
        if not zones:
            return [event.region or ""]
        return [zone for zone in zones if zone in (event.region or "", *event.zones)]


class ReceiverConfig(msgspec.Struct, rename="kebab", forbid_unknown_fields=True):
    url: str
    """It may hold a password, so messages use the receiver's name."""
    headers: dict[str, str] = {}
    ca_file: str | None = None
    discovery: str | bool = True
    """Home Assistant's prefix, if it is not the usual one."""
    picture: bool = True
    per_minute: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 20
    retry_for: Duration = "24h"

    def __post_init__(self) -> None:
        milliseconds(self.retry_for)
