"""What `run` was asked to do."""

from dataclasses import dataclass
from pathlib import Path

from egzsl_daemon.choices import Device, EvolveMode, HeadName, StartFrom
from egzsl_daemon.kafka.config import KafkaConfig


@dataclass(frozen=True)
class Settings:
    kafka: KafkaConfig
    state_dir: Path
    http: tuple[str, int]
    model: str
    classes: tuple[str, ...] = ()
    head: HeadName = "linear"
    evolve: EvolveMode = "guarded"
    device: Device = "auto"
    start_from: StartFrom = "earliest"
    max_lag: float | None = None
    reuse: bool = True
    checkpoint_seconds: float = 30
    dead_letter_copies: bool = False
    history_days: float = 365
    picture_days: float = 0
    """How long the frames of events are kept on the disk; 0 writes none."""
    reads_cameras: bool = False
    """It sends frames itself, so it need not wait for another to make their topic."""
