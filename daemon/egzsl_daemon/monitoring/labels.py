"""Users' names as the values of metric labels."""

from prometheus_client import Counter

from egzsl_daemon.text import printable

UNNAMED_CAMERA, OTHER_CLASSES = "(unnamed)", "(other)"
CLASS_SERIES = 200


def label_value(name: str) -> str:
    """No two names share one, and none gets one of ours: Prometheus drops a repeated series."""
    if name in (UNNAMED_CAMERA, OTHER_CLASSES):
        return f"\\{name}"
    return printable(name.replace("\\", "\\\\"))


class ClassSeries:
    """A counter by class. Past a limit, new classes share one series."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._series: dict[str, Counter] = {}

    def of(self, label: str) -> Counter:
        if label not in self._series:
            if len(self._series) >= CLASS_SERIES:
                return self._counter.labels(OTHER_CLASSES)
            self._series[label] = self._counter.labels(label_value(label))
        return self._series[label]
