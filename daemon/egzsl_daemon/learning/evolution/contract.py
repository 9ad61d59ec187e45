"""The contract of a way to evolve: a residual over the taught model, kept by partition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from egzsl_daemon.arrays import Floats
from egzsl_daemon.learning.answers import Answers
from egzsl_daemon.learning.evolution.guard import Verdict
from egzsl_daemon.learning.taught import Taught


@dataclass(frozen=True)
class Progress:
    """What one call of `learn` or `renew` did."""

    steps: int = 0
    seen: int = 0
    kept: int = 0
    changed: bool = False
    """The served weights changed."""
    rolled_back: str | None = None
    """Why evolution was taken back, if it was."""


@dataclass(frozen=True)
class Shard:
    """What was learned from one partition. The arrays are finite and ready for safetensors."""

    class_ids: tuple[str, ...]
    arrays: dict[str, NDArray[Any]]


class Evolution(Protocol):
    @property
    def momentum(self) -> Floats:
        """What the EMA model adds to the taught weights."""

    @property
    def verdict(self) -> Verdict | None: ...

    @property
    def partitions(self) -> set[int]: ...

    @property
    def frames_by_class(self) -> Floats: ...

    @property
    def renewal_due(self) -> bool: ...

    def revise(self, x: Floats, taught: Floats) -> Floats:
        """The logits to serve, given the taught model's."""

    def learn(
        self, x: Floats, answers: Answers, cameras: Sequence[str], partition: int
    ) -> Progress: ...

    def prepare(self, taught: Taught) -> None:
        """Do ahead the slow part of adopting `taught` or, if it is the one held, of a renewal."""

    def renew(self) -> Progress:
        """Solve afresh for all that has been learned and imported."""

    def adopt(self, taught: Taught) -> None: ...

    def export_shard(self, partition: int) -> Shard: ...

    def import_shards(self, shards: Mapping[int, Shard]) -> None: ...
