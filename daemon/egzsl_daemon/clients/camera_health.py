"""Each camera's health and set-up, from a daemon's status."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.monitoring.status import CameraStatus, Status
from egzsl_daemon.text import natural_order

FROZEN_SECONDS = 300

Health = Literal["ok", "fault", "silent", "blank", "frozen", "unseen"]


class CameraReport(msgspec.Struct):
    name: str | None
    health: Health
    setup: CameraSetup | None
    fault: str | None = None
    """What its sender reported, or why its last frame was refused."""
    label: str | None = None
    last_frame_at: float | None = None
    frames: int = 0


def camera_reports(status: Status, configured: Iterable[str]) -> list[CameraReport]:
    """Of all that have sent something, have a set-up or are `configured`, by name."""
    seen = {camera.name or "": camera for camera in status.cameras}
    reports = []
    for name in sorted({*seen, *status.setups, *configured}, key=lambda n: (natural_order(n), n)):
        report = CameraReport(name or None, "unseen", status.setups.get(name))
        if camera := seen.get(name):
            report.health, report.label, report.frames = (
                _health(camera),
                camera.label,
                camera.frames,
            )
            report.fault = camera.refusal if report.health == "fault" else None
            report.last_frame_at = camera.last_frame_at or None
        reports.append(report)
    return reports


def _health(camera: CameraStatus) -> Health:
    # A fault comes first, since it says why a camera is silent.
    if (camera.refused_at or 0) > camera.last_frame_at:
        return "fault"
    if camera.status == "silent" or camera.status == "blank":
        return camera.status
    return "frozen" if camera.unchanged_seconds > FROZEN_SECONDS else "ok"
