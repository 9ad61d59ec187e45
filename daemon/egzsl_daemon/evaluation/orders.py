"""The orders in which a stream can bring the test rows."""

import math
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.arrays import Indexes
from egzsl_daemon.choices import Order
from egzsl_daemon.errors import UserError
from egzsl_daemon.evaluation.dataset import Dataset

RUN = 50
RARITY = 100
RARE_FRAMES = 20
# The commonest fifth of the classes then has about three fifths of the frames.
SKEW = 3


@dataclass(frozen=True)
class Stream:
    data: Dataset
    """With the classes that the model is given."""
    rows: Indexes
    singled_out: Indexes
    """The rare classes of `rare`, and the absent ones of `few`."""


def arrange(data: Dataset, order: Order, seed: int) -> Stream:
    random, labels = np.random.default_rng(seed), data.test_y
    rows, classes = random.permutation(len(labels)), random.permutation(np.unique(labels))
    tenth, nobody = len(classes) // 10, classes[:0]
    least = {"rare": 2, "open": 2, "few": 3}.get(order, 1)
    if len(classes) < least:
        raise UserError(f"--order {order} needs test rows of at least {least} classes")
    match order:
        case "shuffled":
            return Stream(data, rows, nobody)
        case "runs":
            return Stream(
                data, _in_runs([rows[labels[rows] == c] for c in classes], random), nobody
            )
        case "rare":
            rare, common = np.split(classes, [max(1, tenth)])
            groups = [rows[labels[rows] == c][:RARE_FRAMES] for c in rare]
            size = round(RARITY * np.mean([len(group) for group in groups]))
            groups += [np.resize(rows[labels[rows] == c], size) for c in common]
            return Stream(data, _in_runs(groups, random), rare)
        case "few":
            absent = classes[max(2, tenth) :]
            return Stream(data, rows[~np.isin(labels[rows], absent)], absent)
        case "skewed":
            groups = [rows[labels[rows] == c] for c in classes]
            shares = np.linspace(1, 0, len(groups), endpoint=False) ** SKEW
            kept = [g[: math.ceil(len(g) * share)] for g, share in zip(groups, shares, strict=True)]
            return Stream(data, random.permutation(np.concatenate(kept)), nobody)
        case "open":
            return Stream(data.only(np.sort(classes[len(classes) // 2 :])), rows, nobody)


def _in_runs(groups: list[Indexes], random: np.random.Generator) -> Indexes:
    runs = [group[start : start + RUN] for group in groups for start in range(0, len(group), RUN)]
    return np.concatenate([runs[index] for index in random.permutation(len(runs))])
