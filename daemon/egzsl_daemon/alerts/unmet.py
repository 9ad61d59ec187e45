"""Finds what rules ask for in vain, as after a slip of the pen or the renaming of a class."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from typing import get_args

from egzsl_daemon.alerts.config import Rule, listed
from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.messages.outputs import AnswerStatus
from egzsl_daemon.text import class_key

_STATUSES = {*get_args(AnswerStatus), "silent"} - {"known"}


def unmet(
    rules: Mapping[str, Rule], classes: Collection[str], setups: Mapping[str, CameraSetup]
) -> Iterator[str]:
    keys = {*map(class_key, classes), *_STATUSES}
    for name, rule in rules.items():
        waits = f"The rule {name!r} waits for"
        for label in listed(rule.classes):
            if class_key(label) not in keys:
                yield f"{waits} {label!r}, which has not been taught{_guess(label, classes)}"
        own = [setups[camera] for camera in listed(rule.cameras) or setups if camera in setups]
        regions = {region for setup in own for region in setup.regions}
        for zone in filter(None, listed(rule.zones)):
            if zone not in regions:
                yield f"{waits} the zone {zone!r}, which its cameras lack{_guess(zone, regions)}"
        if rule.objects and not any(setup.objects for setup in own):
            yield f"{waits} objects; `cameras set NAME --objects` makes a camera find them"


def _guess(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name.lower(), known, 1)
    return f"; did you mean {close[0]!r}?" if close else ""
