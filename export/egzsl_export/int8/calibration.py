"""What each linear layer's input looks like on real photos."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.encoder.cores import usable_cores
from egzsl_daemon.encoder.runtime import open_session
from egzsl_export.graph import Graph, Value
from egzsl_export.layers import ImageTower, Linear
from egzsl_export.networks import image_network
from egzsl_export.operators import Operators
from egzsl_export.progress import steps
from egzsl_export.samples import calibration_pixels

_TOKENS = 6400  # About twice the widest input of a base-size model.
_FEWEST_PICTURES, _MOST_PICTURES = 16, 64
_TOKENS_A_BATCH = 1600


@dataclass
class Statistics:
    """Running sums over tokens, by channel."""

    count: int
    total: Floats
    products: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, x: Floats) -> "Statistics":
        return cls(len(x), x.sum(axis=0), x.T @ x, x.min(axis=0), x.max(axis=0))

    def add(self, other: "Statistics") -> None:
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
        return self.products / np.float32(self.count) - np.outer(self.mean, self.mean)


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
    with TemporaryDirectory(dir=scratch) as folder:
        graph = Path(folder, "recording.onnx")
        outputs = {str(index): ops.inputs[layer] for index, layer in enumerate(layers)}
        ops.graph.save(graph, graph.with_suffix(".safetensors"), outputs)
        session = open_session(graph, usable_cores())

        statistics: dict[Linear, Statistics] = {}
        size = max(1, _TOKENS_A_BATCH // tokens)
        for start in steps(range(0, len(pixels), size), "Calibrating int8 on sample photos"):
            inputs = session.run(None, {"pixels": pixels[start : start + size]})
            for layer, x in zip(layers, inputs, strict=True):
                if layer in statistics:
                    statistics[layer].add(Statistics.of(x))
                else:
                    statistics[layer] = Statistics.of(x)
        del session  # Windows cannot delete a file that is mapped.
    return statistics
