"""Users' names as the values of metric labels."""

from egzsl_daemon.text import printable

UNNAMED_CAMERA, OTHER_CLASSES = "(unnamed)", "(other)"


def label_value(name: str) -> str:
    """No two names share one, and none gets one of ours: Prometheus drops a repeated series."""
    if name in (UNNAMED_CAMERA, OTHER_CLASSES):
        return f"\\{name}"
    return printable(name.replace("\\", "\\\\"))
