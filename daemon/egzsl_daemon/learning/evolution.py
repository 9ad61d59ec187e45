"""The contract of a way to evolve: a linear residual over the taught model, kept by partition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.learning.answers import Answers
from egzsl_daemon.learning.linear import Linear
from egzsl_daemon.learning.taught import Taught


@dataclass(frozen=True)
class Progress:
    """What one call of `learn` did."""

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
    def served(self) -> Linear:
        """Added to the taught model's logits."""

    @property
    def momentum(self) -> Linear:
        """The residual of the EMA model."""

    @property
    def partitions(self) -> set[int]: ...

    @property
    def frames_by_class(self) -> Floats: ...

    def learn(
        self, x: Floats, answers: Answers, cameras: Sequence[str], partition: int
    ) -> Progress: ...

    def adopt(self, taught: Taught) -> None: ...

    def export_shard(self, partition: int) -> Shard: ...

    def import_shards(self, shards: Mapping[int, Shard]) -> None: ...


def positions(ids: Sequence[str], among: Sequence[str]) -> Indexes:
    """Where each id stands in `among`, or -1."""
    index = {class_id: position for position, class_id in enumerate(among)}
    return np.array([index.get(class_id, -1) for class_id in ids], np.intp)


def realign(rows: Floats, old: Sequence[str], new: Sequence[str]) -> Floats:
    """Rows by class, moved to a new list of classes. A new class gets zeros."""
    padded = np.concatenate([rows, np.zeros((1, *rows.shape[1:]), rows.dtype)])
    return padded[positions(new, old)]
