"""`egzsl-daemon status`"""

from typing import TYPE_CHECKING

from egzsl_daemon.cli import options
from egzsl_daemon.cli.terminal import count, local_time, percent, print_json, print_table

if TYPE_CHECKING:
    from egzsl_daemon.clients.status import StatusClient
    from egzsl_daemon.monitoring.status import CameraStatus

NAMES_SHOWN = 12


@options.using(options.daemon_options)
def status(daemon: "StatusClient", json: options.Json = False) -> None:
    """Show a running daemon's classes, model, device and lag."""
    now = daemon.fetch()
    if json:
        return print_json(now)
    names = [each.name for each in now.classes]
    names[NAMES_SHOWN:] = ["..."] if names[NAMES_SHOWN:] else []
    shots = count(sum(each.shots for each in now.classes), "shot")
    evolving = f"{now.evolve}, paused" if now.evolution_paused else now.evolve
    losses = {"frames expired unread": now.frames_expired, "labels were lost": now.labels_lost}
    faults = [fault for camera in now.cameras if (fault := _fault(camera))]
    rows = [
        ("State", "ready" if now.ready else "not ready"),
        *(("Problem", problem) for problem in now.problems),
        *(("Problem", f"{number:,} {what}") for what, number in losses.items() if number),
        ("Topic", f"{now.topic}, partitions {now.partitions}, group {now.group}"),
        ("Model", f"{now.model}, {now.head} head, version {now.model_version or '-'}"),
        ("Device", f"{now.provider}, {now.precision}" if now.provider else "loading"),
        *([("GPU unused", now.fallback)] if now.fallback else []),
        (
            "Classes",
            f"{len(now.classes):,} with {shots}" + (f": {', '.join(names)}" if names else ""),
        ),
        ("Held-out accuracy", percent(now.accuracy)),
        ("Evolution", f"{evolving}, from {count(now.evolution_frames, 'frame')}"),
        ("Last checkpoint", local_time(now.checkpointed_at) if now.checkpointed_at else "none yet"),
        ("Frames", f"{now.frames:,} answered, from {count(len(now.cameras), 'camera')}"),
        *([("Skipped", count(now.frames_skipped, "frame"))] if now.frames_skipped else []),
        *(("Camera", fault) for fault in faults[:NAMES_SHOWN]),
        ("Lag", count(now.lag, "frame")),
    ]
    return print_table(("", ""), rows)


def _fault(camera: "CameraStatus") -> str | None:
    name = camera.name or "(unnamed)"
    if camera.status != "silent" and (camera.refused_at or 0) > camera.last_frame_at:
        return f"{name}: its last frame was refused: {camera.refusal}"
    return f"{name} is {camera.status}" if camera.status in ("silent", "blank") else None
