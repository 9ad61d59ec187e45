"""What each linear layer's input looks like on real photos."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_export.graph import Graph, Value
from egzsl_export.layers import ImageTower, Linear
from egzsl_export.networks import image_network
from egzsl_export.operators import Operators
from egzsl_export.probing import probe
from egzsl_export.samples import calibration_pixels

_TOKENS = 6400  # About twice the widest input of a base-size model.
_FEWEST_PICTURES, _MOST_PICTURES = 16, 64


@dataclass
class Statistics:
    """Running sums over tokens, by channel."""

    count: int
    total: Floats
    products: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, x: Floats) -> Statistics:
        return cls(len(x), x.sum(axis=0), x.T @ x, x.min(axis=0), x.max(axis=0))

    def add(self, other: Statistics) -> None:
        self.count += other.count
        self.total += other.total
        self.products += other.products
        self.low = np.minimum(self.low, other.low)
        self.high = np.maximum(self.high, other.high)

    @property
    def mean(self) -> Floats:
        return self.total / np.float32(self.count)

    @property
    def variance(self) -> Floats:
        return np.maximum(self.products.diagonal() / np.float32(self.count) - self.mean**2, 0)

    @property
    def covariance(self) -> Floats:
        return self.products / np.float32(self.count) - self.mean[:, None] * self.mean


class _Recording(Operators):
    def __init__(self) -> None:
        super().__init__(Graph(), np.float32)
        self.inputs: dict[Linear, str] = {}

    def linear(self, x: Value, layer: Linear) -> str:
        assert isinstance(x, str)
        self.inputs[layer] = x
        return super().linear(x, layer)


def calibrate(tower: ImageTower, scratch: Path) -> dict[Linear, Statistics]:
    """For each block's key (which stands for query and value too), out, up and down layers."""
    tokens = len(tower.positions)
    count = min(max(_TOKENS // tokens, _FEWEST_PICTURES), _MOST_PICTURES)
    pixels = calibration_pixels(tower.size, count)
    ops = _Recording()
    image_network(ops, tower)
    layers = [layer for b in tower.blocks for layer in (b.key, b.out, b.up, b.down)]
    values = [ops.inputs[layer] for layer in layers]
    statistics: dict[Linear, Statistics] = {}
    for inputs in probe(ops.graph, values, pixels, scratch, "Calibrating int8 on sample photos"):
        for layer, x in zip(layers, inputs, strict=True):
            if layer in statistics:
                statistics[layer].add(Statistics.of(x))
            else:
                statistics[layer] = Statistics.of(x)
    return statistics
