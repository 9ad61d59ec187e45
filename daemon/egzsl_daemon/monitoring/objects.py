"""The metrics of the objects that cameras follow."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge

from egzsl_daemon.messages.outputs import ObjectEvent
from egzsl_daemon.monitoring.labels import OTHER_CLASSES, ClassSeries


class ObjectMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, help: str, *labels: str) -> Counter:
            return Counter(f"egzsl_{name}", help, labels, registry=registry)

        self.encodings = counter("object_encodings", "Crops of objects that were encoded.")
        self.cut = counter("object_frames_cut", "Frames that held too much to follow it all.")
        ended = counter("objects", "Tracks that ended with each class.", "class")
        ended.labels(OTHER_CLASSES)  # so that the metric exists before the first track
        self._ended = ClassSeries(ended)
        self._unknown = counter("unknown_objects", "Tracks that ended as unknown.")
        self.present = Gauge(
            "egzsl_objects_present", "Tracks that have begun and not ended.", registry=registry
        )

    def count(self, events: Iterable[ObjectEvent]) -> None:
        for event in events:
            if event.phase == "began":
                self.present.inc()
            elif event.phase == "ended":
                self.present.dec()
                (self._unknown if event.label is None else self._ended.of(event.label)).inc()
