"""The JSON of /api/status. Times are in seconds since 1970."""

from typing import Any

import msgspec

from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.messages.outputs import ViewStatus

CAMERAS_LISTED = 500


class ClassStatus(msgspec.Struct, omit_defaults=True):
    name: str
    shots: int
    description: str = ""
    background: bool = False


class CameraAccuracy(msgspec.Struct, frozen=True):
    """From recent spot checks: answers with a class, drawn at random and judged by a person."""

    checked: int
    right: int
    since: float | None
    """When the first of them was checked."""
    estimate: float | None = None
    """From 0 to 1. None while too few have been checked, as are the ends of its 95% interval."""
    low: float | None = None
    high: float | None = None


class CameraStatus(msgspec.Struct):
    name: str | None
    label: str | None
    """The settled one."""
    last_frame_at: float
    """0 if all of its frames were refused."""
    frames: int
    unknown: int
    disagreements: int
    unchanged_seconds: float
    contrast: float | None
    drift: float
    status: ViewStatus | None = None
    """The settled one; None until there is one."""
    background: int = 0
    blank: int = 0
    partition: int = 0
    refused: int = 0
    """Its frames that became dead letters."""
    refused_at: float | None = None
    refusal: str | None = None
    """Why the last of them did, or the fault that its sender has reported since."""


class Status(msgspec.Struct, kw_only=True):
    version: str
    replica: str
    topic: str
    group: str
    ready: bool
    problems: list[str]
    model: str
    head: str
    evolve: str
    provider: str | None = None
    precision: str | None = None
    fallback: str | None = None
    """Why a GPU that is present is not in use."""
    model_version: str | None = None
    classes: list[ClassStatus] = []
    accuracy: float | None = None
    """On held-out shots, from 0 to 1. It is often lower on a camera's frames."""
    class_accuracy: dict[str, float] = {}
    camera_accuracy: dict[str, CameraAccuracy] = {}
    """Of the cameras with recent spot checks, on any replica. "" is the unnamed one."""
    sessions: list[dict[str, Any]] = []
    """Reports on the latest learning sessions."""
    labels_through: dict[int, int] = {}
    labels_lost: int = 0
    evolution_paused: bool = False
    evolution_frames: int = 0
    kept_share: float | None = None
    checkpoints: list[int] = []
    checkpointed_at: float | None = None
    partitions: list[int] = []
    frames: int = 0
    """Those that were classified."""
    frames_skipped: int = 0
    frames_expired: int = 0
    lag: int = 0
    cameras: list[CameraStatus] = []
    """Those of this replica's partitions, up to a limit."""
    setups: dict[str, CameraSetup] = {}
    """By camera, on any replica, up to the same limit."""
