"""What `run` was asked to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from egzsl_daemon.kafka.site import Site


@dataclass(frozen=True)
class Settings:
    site: Site
    state_dir: Path
    http: tuple[str, int]
    model: str
    classes: tuple[str, ...] = ()
    head: Literal["linear", "ios"] = "linear"
    evolve: Literal["guarded", "paper", "off"] = "guarded"
    device: Literal["auto", "cuda", "cpu"] = "auto"
    start_from: Literal["earliest", "latest"] = "earliest"
    max_lag: float | None = None
    reuse: bool = True
    checkpoint_seconds: float = 30
    dead_letter_copies: bool = False
