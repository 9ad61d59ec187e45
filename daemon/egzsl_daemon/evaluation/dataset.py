"""Labelled embeddings to evaluate on."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes, Mask
from egzsl_daemon.errors import UserError
from egzsl_daemon.model.base_classifier import BaseClassifier
from egzsl_daemon.model.linear import unit
from egzsl_daemon.model.training_set import TaughtClass, TrainingSet

Trainer = Callable[[TrainingSet, BaseClassifier | None], BaseClassifier]
"""Teaches a training set, given the model of the session before."""

_KEYS = ("model", "classes", "train_x", "train_y", "test_x", "test_y")


@dataclass(frozen=True)
class Dataset:
    model: str
    classes: tuple[str, ...]
    train_x: Floats
    train_y: Indexes
    test_x: Floats
    test_y: Indexes

    @classmethod
    def load(cls, path: Path) -> Self:
        """From an .npz file with an array for each field."""
        try:
            with np.load(path) as file:
                arrays = {key: file[key] for key in _KEYS}
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror or error}") from error
        except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(
                f"{path} is neither a folder nor an .npz file of the arrays {', '.join(_KEYS)}"
            ) from error
        classes = tuple(map(str, arrays["classes"].ravel()))

        def checked(split: str) -> tuple[Floats, Indexes]:
            x, y = arrays[f"{split}_x"], arrays[f"{split}_y"]
            if x.ndim != 2 or x.dtype.kind != "f" or not (np.isfinite(x).all() and x.any(1).all()):
                raise UserError(f"{split}_x in {path} must be finite, non-zero rows of numbers")
            if y.shape != x.shape[:1] or not np.isin(y, np.arange(len(classes))).all():
                raise UserError(f"{split}_y in {path} must hold an index into classes for each row")
            return unit(x.astype(np.float32)), y.astype(np.intp)

        if not arrays["test_y"].size:
            raise UserError(f"{path} has no test rows")
        return cls(str(arrays["model"]), classes, *checked("train"), *checked("test"))

    def only(self, kept: Indexes) -> Dataset:
        """With these classes alone. Test rows of the others stay, labelled -1."""
        index = np.full(len(self.classes), -1)
        index[kept] = np.arange(len(kept))
        rows = index[self.train_y] >= 0
        classes = tuple(self.classes[c] for c in kept)
        train = self.train_x[rows], index[self.train_y[rows]]
        return Dataset(self.model, classes, *train, self.test_x, index[self.test_y])

    def training_set(self, shots: Sequence[int | None], sessions: Sequence[int]) -> TrainingSet:
        """The first classes, each with its first `shots` training rows (None: all) and session."""
        rows = np.concatenate([np.flatnonzero(self.train_y == c)[:n] for c, n in enumerate(shots)])
        classes = tuple(
            TaughtClass(str(c), self.classes[c], session=session)
            for c, session in enumerate(sessions)
        )
        labels = self.train_y[rows]
        ids = tuple(map(str, rows))
        return TrainingSet(
            classes, ids, self.train_x[rows], labels, np.array(sessions)[labels], max(sessions)
        )


def percent(right: Mask) -> float | None:
    """None when there is nothing to count."""
    return 100 * float(right.mean()) if len(right) else None
