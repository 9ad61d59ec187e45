"""The metrics of the objects that cameras follow."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge

from egzsl_daemon.messages.outputs import ObjectEvent
from egzsl_daemon.monitoring.labels import ClassSeries


class ObjectMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, help: str, *labels: str) -> Counter:
            return Counter(f"egzsl_{name}", help, labels, registry=registry)

        self.encodings = counter("object_encodings", "Crops of objects that were encoded.")
        self.cut = counter("object_frames_cut", "Frames that held too much to follow it all.")
        self._ended = ClassSeries(counter("objects", "Tracks that ended with each class.", "class"))
        self._unknown = counter("unknown_objects", "Tracks that ended as unknown.")
        self._present = Gauge(
            "egzsl_objects_present", "Tracks that have begun and not ended.", registry=registry
        )

    def count(self, events: Iterable[ObjectEvent]) -> None:
        for event in events:
            if event.phase == "began":
                self._present.inc()
            elif event.phase == "ended":
                self._present.dec()
                (self._unknown if event.label is None else self._ended.of(event.label)).inc()
