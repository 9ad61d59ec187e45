"""The contract of a way to evolve: a residual over the taught model, kept by partition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from egzsl_daemon.adaptation.gate import GateResult
from egzsl_daemon.arrays import Floats
from egzsl_daemon.checkpoint.format import Shard
from egzsl_daemon.model.answers import Answers
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.classifier import Correction


@dataclass(frozen=True)
class Progress:
    """What one call of `learn` or `refit` did."""

    steps: int = 0
    seen: int = 0
    kept: int = 0
    changed: bool = False
    """The served weights changed."""
    rolled_back: str | None = None
    """Why evolution was taken back, if it was."""


class Evolution(Protocol):
    @property
    def momentum(self) -> Floats:
        """What the EMA model adds to the taught weights."""

    @property
    def gate_result(self) -> GateResult | None: ...

    @property
    def partitions(self) -> set[int]: ...

    @property
    def frames_by_class(self) -> Floats: ...

    @property
    def correction(self) -> Correction | None:
        """It never changes. Learning replaces it."""

    def learn(
        self, x: Floats, answers: Answers, cameras: Sequence[str], partition: int
    ) -> Progress: ...

    def refit(self) -> Progress:
        """Fit afresh, if frames have come since the last full fit."""

    def adopt(self, base: BaseClassifier) -> None: ...

    def export_shard(self, partition: int) -> Shard: ...

    def import_shards(self, shards: Mapping[int, Shard]) -> None: ...
