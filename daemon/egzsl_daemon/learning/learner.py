"""The model that serves: what was taught, with evolution as a layer over it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from egzsl_daemon.arrays import Floats, Mask
from egzsl_daemon.choices import EvolveMode
from egzsl_daemon.learning.answers import Answers, best_classes
from egzsl_daemon.learning.evolution.contract import Evolution, Progress, Shard
from egzsl_daemon.learning.evolution.guarded import GuardedEvolution
from egzsl_daemon.learning.evolution.paper import PaperEvolution, Recipe
from egzsl_daemon.learning.linear import softmax
from egzsl_daemon.learning.taught import Taught

__all__ = ["Answers", "Learner", "Progress", "Shard"]

NARROW_LEAD = math.log(2)
"""In logits. An excluded look-alike that leads by less yields to an allowed class."""


class Learner:
    """Answers frames, then learns from them. Use it from one thread."""

    def __init__(
        self,
        taught: Taught,
        evolve: EvolveMode = "guarded",
        recipe: Recipe | None = None,
        patient: bool = False,
    ) -> None:
        """`recipe` picks an ablation of the `paper` mode.

        A `patient` learner leaves it to its owner to `renew` after learning or importing.
        """
        self._patient = patient
        self._taught = taught
        self._evolve = evolve
        self._recipe = recipe or Recipe()
        self.reset()

    @property
    def taught(self) -> Taught:
        return self._taught

    @property
    def weights(self) -> Floats:
        """The evolved EMA weights, C x D."""
        return self._taught.weights + self._evolution.momentum

    @property
    def partitions(self) -> set[int]:
        return self._evolution.partitions

    @property
    def renewal_due(self) -> bool:
        return self._evolution.renewal_due

    def reset(self) -> None:
        """Return to the taught model."""
        self._evolution: Evolution = (
            PaperEvolution(self._taught, self._recipe)
            if self._evolve == "paper"
            else GuardedEvolution(self._taught, self._patient)
        )

    def prepare(self, taught: Taught) -> None:
        """Make the next `adopt(taught)` quick or, for the model now held, `renew`.

        It changes no result. Another thread may run it, while this one calls only `answer`.
        """
        self._evolution.prepare(taught)

    def renew(self) -> Progress:
        """Bring evolution up to date with all that it has learned and imported."""
        return self._evolution.renew()

    def adopt(self, taught: Taught) -> None:
        """Serve a new taught model, keeping what evolution gained for the classes that remain."""
        self._taught = taught
        self._evolution.adopt(taught)

    def answer(self, x: Floats, allowed: Mask | None = None) -> Answers:
        """`allowed`, N x C, limits each frame to some classes. One of another class is unknown."""
        taught, count = self._taught, len(x)
        if not taught.class_ids:
            nobody = np.zeros(count, bool)
            top, scores = np.zeros((count, 0), np.intp), np.zeros((count, 0), np.float32)
            return Answers(
                top, scores, nobody, np.full(count, -1), np.full(count, -1, np.float32), nobody
            )
        linear = taught.linear(x)
        frozen = linear if taught.head is None else taught.head.logits(x)
        logits = self._evolution.revise(x, frozen)
        favourite, chances = logits.argmax(axis=1), softmax(logits)
        familiarity = taught.strangers.familiarity(x, linear)
        if allowed is not None:
            best, lowest = logits.max(axis=1), np.finfo(np.float32).min / 2
            frozen, logits = np.where(allowed, frozen, lowest), np.where(allowed, logits, lowest)
            # Chances are not shared out again: a limit says nothing of what a frame shows.
            chances *= allowed
            margin = logits.max(axis=1) - best + NARROW_LEAD
            familiarity = np.where(margin < 0, np.minimum(familiarity, margin), familiarity)
        top = best_classes(logits)
        scores = np.take_along_axis(chances, top, axis=1)
        known = (familiarity >= 0) & ~taught.background[top[:, 0]]
        overruled = favourite != top[:, 0]
        return Answers(top, scores, known, frozen.argmax(axis=1), familiarity, overruled)

    def learn(
        self, x: Floats, answers: Answers, cameras: Sequence[str], partition: int
    ) -> Progress:
        """Learn from frames of one partition, given the answers that they got."""
        if self._evolve == "off" or not self._taught.class_ids or not len(x):
            return Progress(seen=len(x))
        return self._evolution.learn(x, answers, cameras, partition)

    def export_shard(self, partition: int) -> Shard:
        """A copy of what was learned from one partition."""
        return self._evolution.export_shard(partition)

    def import_shards(self, shards: Mapping[int, Shard]) -> None:
        """Replace these partitions. Shards of another evolve mode are ignored."""
        if self._evolve != "off":
            self._evolution.import_shards(shards)

    def summary(self) -> dict[str, Any]:
        """Facts for people, ready for JSON. `moved` is relative to the taught weights' length."""
        frames, verdict = self._evolution.frames_by_class, self._evolution.verdict
        moved = np.linalg.norm(self._evolution.momentum, axis=1) / np.maximum(
            np.linalg.norm(self._taught.weights, axis=1), 1
        )
        return {
            "mode": self._evolve,
            "frames": round(float(frames.sum())),
            "classes": {
                class_id: {"frames": round(float(n)), "moved": float(distance)}
                for class_id, n, distance in zip(self._taught.class_ids, frames, moved, strict=True)
            },
            "held_out_frozen": verdict and verdict.frozen,
            "held_out_evolved": verdict and verdict.evolved,
            "rolled_back": bool(verdict and verdict.worse),
        }
