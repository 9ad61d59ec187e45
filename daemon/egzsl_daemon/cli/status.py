"""`egzsl-daemon status`"""

from typing import TYPE_CHECKING

from egzsl_daemon.cli import options
from egzsl_daemon.cli.terminal import local_time, percent, print_json, print_table
from egzsl_daemon.text import count

if TYPE_CHECKING:
    from egzsl_daemon.clients.status import StatusClient
    from egzsl_daemon.monitoring.status import CameraAccuracy, CameraStatus

NAMES_SHOWN = 12


@options.using(options.daemon_options)
def status(daemon: StatusClient, json: options.Json = False) -> None:
    """Show a running daemon's classes, model, device and lag."""
    now = daemon.fetch()
    if json:
        return print_json(now)
    names = [each.name for each in now.classes]
    names[NAMES_SHOWN:] = ["..."] if names[NAMES_SHOWN:] else []
    listed = f": {', '.join(names)}" if names else ""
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
        ("Classes", f"{len(now.classes):,} with {shots}{listed}"),
        ("Held-out shots", f"{percent(now.accuracy)} right" if now.accuracy is not None else "-"),
        *(("Accuracy", line) for line in _accuracies(now.camera_accuracy)),
        ("Evolution", f"{evolving}, from {count(now.evolution_frames, 'frame')}"),
        ("Last checkpoint", local_time(now.checkpointed_at) if now.checkpointed_at else "none yet"),
        ("Frames", f"{now.frames:,} answered, from {count(len(now.cameras), 'camera')}"),
        *([("Skipped", count(now.frames_skipped, "frame"))] if now.frames_skipped else []),
        *(("Camera", fault) for fault in faults[:NAMES_SHOWN]),
        ("Lag", count(now.lag, "frame")),
    ]
    return print_table(("", ""), rows)


def _accuracies(cameras: dict[str, CameraAccuracy]) -> list[str]:
    """The worst first."""
    ranked = sorted(cameras.items(), key=lambda each: (each[1].estimate is None, each[1].estimate))
    lines = [_accuracy(name or "(unnamed)", found) for name, found in ranked[:NAMES_SHOWN]]
    return lines or ["not measured; answer the spot checks on the console's Review page"]


def _accuracy(name: str, found: CameraAccuracy) -> str:
    checks = f"{found.right} of {count(found.checked, 'spot check')} right"
    if found.estimate is None:
        return f"{name}: too few checked to tell ({checks})"
    interval = f"{percent(found.low)} to {percent(found.high)}"
    return f"{name}: {percent(found.estimate)}, likely {interval} ({checks})"


def _fault(camera: CameraStatus) -> str | None:
    name = camera.name or "(unnamed)"
    if camera.status != "silent" and (camera.refused_at or 0) > camera.last_frame_at:
        return f"{name}: its last frame was refused: {camera.refusal}"
    return f"{name} is {camera.status}" if camera.status in ("silent", "blank") else None
