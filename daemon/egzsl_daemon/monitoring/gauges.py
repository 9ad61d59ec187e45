"""The metrics that describe the present, read from the daemon's status at each scrape."""

import time
from collections.abc import Callable, Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from egzsl_daemon.monitoring.labels import UNNAMED_CAMERA, label_value
from egzsl_daemon.monitoring.status import CameraAccuracy, CameraStatus, Status


def _age(moment: float | None) -> float | None:
    return None if moment is None else max(0.0, time.time() - moment)


_OF_DAEMON: dict[str, tuple[str, Callable[[Status], float | None]]] = {
    "ready": ("1 while /readyz answers 200.", lambda s: s.ready),
    "problems": ("How many problems /api/status lists.", lambda s: len(s.problems)),
    "lag_frames": ("Frames that wait for an answer.", lambda s: s.lag),
    "partitions": (
        "Partitions of the frames topic that this replica reads.",
        lambda s: len(s.partitions),
    ),
    "frames_expired_total": ("Frames that expired unread.", lambda s: s.frames_expired),
    "labels_lost": ("Labels that expired or were lost unread.", lambda s: s.labels_lost),
    "classes": ("Classes being served.", lambda s: len(s.classes)),
    "shots": ("Shots being served.", lambda s: sum(each.shots for each in s.classes)),
    "held_out_accuracy_ratio": ("On held-out shots, not on live frames.", lambda s: s.accuracy),
    "evolution_paused": ("1 while evolution is paused.", lambda s: s.evolution_paused),
    "evolution_kept_ratio": (
        "The share of frames learned from, since the start.",
        lambda s: s.kept_share,
    ),
    "checkpoint_age_seconds": (
        "Since a checkpoint was last written.",
        lambda s: _age(s.checkpointed_at),
    ),
    "cpu_fallback": ("1 if a GPU is present and not in use.", lambda s: s.fallback is not None),
}
_OF_CAMERA: dict[str, tuple[str, Callable[[CameraStatus], float | None]]] = {
    "last_frame_timestamp_seconds": (
        "When its last frame was answered.",
        lambda c: c.last_frame_at or None,
    ),
    "unchanged_seconds": (
        "How long it has sent the very same picture.",
        lambda c: c.unchanged_seconds,
    ),
    "contrast_ratio": ("Its picture's contrast; near 0 when it is covered.", lambda c: c.contrast),
    "drift_ratio": ("How far its recent look is from its usual one.", lambda c: c.drift),
    "frames_total": ("Its frames that were classified.", lambda c: c.frames),
    "unknown_frames_total": ("Its frames that were unknown.", lambda c: c.unknown),
    "background_frames_total": ("Its frames of a background class.", lambda c: c.background),
    "blank_frames_total": ("Its frames that showed nothing.", lambda c: c.blank),
    "refused_frames_total": ("Its frames that became dead letters.", lambda c: c.refused),
    "silent": ("1 while it is silent, by its own usual pace.", lambda c: c.status == "silent"),
    "disagreements_total": (
        "Its frames whose best class evolution changed.",
        lambda c: c.disagreements,
    ),
}
_OF_SPOT_CHECKS: dict[str, tuple[str, Callable[[CameraAccuracy], float | None]]] = {
    "spot_checks": ("Its recent answers that a person has checked.", lambda a: a.checked),
    "accuracy_ratio": ("The share of them that were right, given enough.", lambda a: a.estimate),
    "accuracy_low_ratio": ("The lower end of that share's 95% interval.", lambda a: a.low),
    "accuracy_high_ratio": ("The upper end of that share's 95% interval.", lambda a: a.high),
}


class Gauges(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        facts = ("version", "replica", "model", "head", "evolve", "provider", "precision")
        about = {name: str(getattr(status, name) or "") for name in facts}
        yield InfoMetricFamily("egzsl_daemon", "What is really in use.", about)
        for name, (help, read) in _OF_DAEMON.items():
            yield _family(name, help, [], [([], read(status))])
        yield from _by_camera(_OF_CAMERA, {each.name or "": each for each in status.cameras})
        yield from _by_camera(_OF_SPOT_CHECKS, status.camera_accuracy)


def _by_camera[Facts](
    metrics: Mapping[str, tuple[str, Callable[[Facts], float | None]]], cameras: Mapping[str, Facts]
) -> Iterator[Metric]:
    labelled = {label_value(name) or UNNAMED_CAMERA: facts for name, facts in cameras.items()}
    for name, (help, read) in metrics.items():
        samples = [([label], read(facts)) for label, facts in labelled.items()]
        yield _family(f"camera_{name}", help, ["camera"], samples)


def _family(
    name: str, help: str, labels: list[str], samples: list[tuple[list[str], float | None]]
) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"egzsl_{name}", help, labels=labels)
    for values, sample in samples:
        if sample is not None:
            family.add_metric(values, float(sample))
    return family
