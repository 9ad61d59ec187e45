"""Cross-validation of the shots, for the stacking weights, thresholds, report and guard."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from egzsl_daemon.arrays import Indexes
from egzsl_daemon.model.experts import Sums
from egzsl_daemon.model.linear import Linear

FOLDS = 5
SAMPLE_A_CLASS = 20
SAMPLE = 2_500


@dataclass(frozen=True)
class Fold:
    rows: Indexes
    """The shots that are held out."""
    sample: Indexes
    """Those of them that stand for the rest where cost matters."""

    @classmethod
    def by_shot(cls, labels: Indexes) -> list[Self]:
        """Each fold takes a share of every class. A class's only shot is never held out."""
        spare = np.bincount(labels)[labels] > 1
        return cls._split(labels, np.where(spare, _rank_in_class(labels) % FOLDS, -1))

    @classmethod
    def by_class(cls, labels: Indexes) -> list[Self]:
        """Each fold takes whole classes, which then stand for classes that have only a name."""
        taught, position = np.unique(labels, return_inverse=True)
        return cls._split(labels, position % FOLDS) if len(taught) > 2 else []

    @classmethod
    def _split(cls, labels: Indexes, fold: Indexes) -> list[Self]:
        rank = _rank_in_class(labels)
        folds = []
        for number in np.unique(fold[fold >= 0]):
            rows = np.flatnonzero(fold == number)
            evenly = rows[np.argsort(rank[rows], kind="stable")]
            enough = max(SAMPLE_A_CLASS, SAMPLE // 10 // len(np.unique(labels)))
            folds.append(cls(rows, evenly[rank[evenly] < enough][: SAMPLE // FOLDS]))
        return folds


@dataclass(frozen=True)
class HeldOut:
    fold: Fold
    rest: Sums
    model: Linear
    """Fitted to `rest`, the shots outside the fold."""

    def among(self, rows: Indexes) -> HeldOut:
        """For a training set of which the fitted shots are these rows."""
        return HeldOut(Fold(rows[self.fold.rows], rows[self.fold.sample]), self.rest, self.model)


def _rank_in_class(labels: Indexes) -> Indexes:
    order = np.argsort(labels, kind="stable")
    rank = np.empty_like(labels)
    rank[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return rank
