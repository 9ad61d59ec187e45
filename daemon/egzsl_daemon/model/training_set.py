"""What has been taught: the whole input of a learning session."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

from egzsl_daemon.arrays import Floats, Indexes, Mask
from egzsl_daemon.model.cameras.patches import CameraView


@dataclass(frozen=True)
class TaughtClass:
    id: str
    """Stays the same through a rename. A class forgotten and taught again gets a new one."""
    name: str
    description: str = ""
    background: bool = False
    """Frames of a background class are answered as unknown."""
    session: int = 0
    """The learning session that added it; 0 for a class named on the command line."""

    @property
    def phrase(self) -> str:
        """What the text encoder is told."""
        return f"{self.name}, {self.description}" if self.description else self.name


@dataclass(frozen=True)
class TrainingSet:
    """Classes and shots in the order in which they were taught. A class may have no shots."""

    classes: tuple[TaughtClass, ...]
    shot_ids: tuple[str, ...]
    embeddings: Floats
    """One unit-length row a shot."""
    labels: Indexes
    """Each shot's index in `classes`."""
    sessions: Indexes
    """Each shot's learning session, counted from 1."""
    closed_sessions: int
    """Sessions up to this one are complete. A later one may still grow."""
    views: tuple[CameraView | None, ...] = ()
    """One a shot, and None if its camera is unknown. Empty if that goes for all."""

    def only(self, shots: Mask) -> Self:
        return replace(
            self,
            shot_ids=tuple(compress(self.shot_ids, shots)),
            embeddings=self.embeddings[shots],
            labels=self.labels[shots],
            sessions=self.sessions[shots],
            views=tuple(compress(self.views, shots)),
        )
