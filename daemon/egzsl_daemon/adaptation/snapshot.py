"""The model as it is served. Adaptation publishes snapshots, and all else only reads them."""

from dataclasses import dataclass
from typing import Any

from egzsl_daemon.messages.outputs import ModelEvent
from egzsl_daemon.model.classifier import Classifier
from egzsl_daemon.training.trained_model import TrainedModel


@dataclass(frozen=True, eq=False)
class Snapshot:
    trained: TrainedModel
    classifier: Classifier
    version: str
    evolution: dict[str, Any]
    """The learner's summary, at most a second old."""
    recent_events: tuple[ModelEvent, ...]
    has_seen_frames: bool
    changes: int
    """How often evolution has changed since the start, and so has had something to checkpoint."""
    rollbacks: int
