"""Saving the work that the black bars around a wide frame would take.

At 16:9 they are three sevenths of ViT-B/16's tokens. They cannot be dropped, since the network
keeps summaries of the picture in some of them, but they respond to a picture in only a few ways. So
a few are computed, and each other one takes its key and value from one of those, plus a constant.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_export.graph import Graph
from egzsl_export.int8.operators import Int8Operators
from egzsl_export.layers import Bars, ImageTower
from egzsl_export.networks import image_network
from egzsl_export.probing import probe
from egzsl_export.samples import calibration_pixels

_PICTURES = 20
_SHARES = (1 / 8, 1 / 4, 1 / 2)


class _Recording(Int8Operators):
    def __init__(self) -> None:
        super().__init__(Graph())
        self.asked: list[str] = []

    def attention(
        self, query: str, key: str, value: str, heads: int, width: int, causal: bool
    ) -> str:
        self.asked += key, value
        return super().attention(query, key, value, heads, width, causal)


def shortcuts(tower: ImageTower, shape: float, scratch: Path) -> Iterator[Bars]:
    """Ways to skip most of the bars' tokens at this width to height, the boldest first."""
    side = tower.grid
    bar = (tower.size - round(tower.size / shape)) // 2
    rows = np.arange(side * tower.patch).reshape(side, tower.patch)
    black = ((rows < bar) | (rows >= tower.size - bar)).all(axis=1)
    if not black.any():
        return
    every = np.arange(len(tower.positions))
    tokens = every[-side * side :][black.repeat(side)]
    # Each of [blocks, pictures, the bars' tokens, width].
    keys, values = _keys_and_values(tower, shape, tokens, scratch)
    histories = keys.transpose(2, 0, 1, 3).reshape(len(tokens), -1)
    products = histories @ histories.T
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    for share in _SHARES:
        computed = _medoids(distances, max(1, round(share * len(tokens))))
        skipped = np.setdiff1d(np.arange(len(tokens)), computed)
        nearest = computed[distances[computed][:, skipped].argmin(axis=0)]
        kept = np.delete(every, tokens[skipped])
        yield Bars(
            rows[black].ravel(),
            kept,
            np.searchsorted(kept, tokens[nearest]),
            *((each[:, :, skipped] - each[:, :, nearest]).mean(axis=1) for each in (keys, values)),
        )


def _keys_and_values(
    tower: ImageTower, shape: float, tokens: Indexes, scratch: Path
) -> tuple[Floats, Floats]:
    ops = _Recording()
    image_network(ops, tower)
    pixels = calibration_pixels(tower.size, _PICTURES, shape)
    batches = probe(ops.graph, ops.asked, pixels, scratch, "Measuring the bars of wide frames")
    asked = np.concatenate([[each[:, tokens] for each in batch] for batch in batches], axis=1)
    return asked[0::2], asked[1::2]


def _medoids(distances: Floats, count: int) -> Indexes:
    """The points that leave all points nearest to one of them: chosen greedily, then revised."""
    chosen: list[int] = []
    for _ in range(3 * count):
        chosen = chosen[len(chosen) == count :]
        without = distances[chosen].min(axis=0, initial=np.inf)
        chosen.append(int(np.minimum(without, distances).sum(axis=1).argmin()))
    return np.unique(chosen)
