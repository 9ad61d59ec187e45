"""From a tower in fp32 to one whose large layers are int8.

A norm or a value layer can scale and shift each channel of its output for free, and the next
layer's weights can undo that. This evens out the channels before they are rounded, as in Xiao et
al., "SmoothQuant" (2023).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_export.int8.calibration import Statistics
from egzsl_export.int8.operators import Input, Int8Linear
from egzsl_export.int8.rounding import round_weights, weight_steps
from egzsl_export.layers import Block, ImageTower, Linear, Norm
from egzsl_export.operators import QUICK_GELU
from egzsl_export.progress import steps

_HEADROOM = 1.3  # Other pictures reach further than the calibration photos did.
_TINY = np.float32(1e-12)


@dataclass(frozen=True)
class _Grid:
    """A layer's input is centre + step * (what it is now given), by channel."""

    centre: Floats
    step: Floats

    def from_norm(self, norm: Norm) -> Norm:
        return Norm(norm.gain / self.step, (norm.bias - self.centre) / self.step, norm.epsilon)

    def from_values(self, value: Linear) -> Linear:
        """Attention takes a weighted mean of values, which keeps their scale and shift."""
        return Linear(value.weight / self.step[:, None], (value.bias - self.centre) / self.step)

    def into(self, layer: Linear, seen: Statistics, kind: Input) -> Int8Linear:
        exact = layer.weight * self.step
        levels, step = round_weights(exact, seen.covariance / (self.step[:, None] * self.step))
        weight = (levels * step).T
        # The mean input keeps its exact output.
        mean_output = layer.bias + layer.weight @ seen.mean
        bias = mean_output - weight @ ((seen.mean - self.centre) / self.step)
        return Int8Linear(weight, bias, levels, step, kind)


def quantize(tower: ImageTower, seen: Mapping[Linear, Statistics]) -> ImageTower:
    blocks = []
    for block in steps(tower.blocks, "Rounding the weights to int8"):
        last = block is tower.blocks[-1]
        normed = seen[block.key]
        grid = _levels_grid([block.query, block.key, block.value], normed)
        # The rest of the last block sees one token a picture: little work, and decisive.
        done = block if last else _after_attention(block, seen)
        asks_by_probe = last and tower.probe is not None
        blocks.append(
            replace(
                done,
                attention_norm=grid.from_norm(block.attention_norm),
                query=done.query if asks_by_probe else grid.into(done.query, normed, "levels"),
                key=grid.into(done.key, normed, "levels"),
                value=grid.into(done.value, normed, "levels"),
            )
        )
    return replace(tower, blocks=tuple(blocks))


def _after_attention(block: Block, seen: Mapping[Linear, Statistics]) -> Block:
    mixed = _Grid(seen[block.out].mean, _balanced_steps(block.out.weight, seen[block.out]))
    normed = _levels_grid([block.up], seen[block.up])
    untouched = _Grid(np.zeros_like(block.up.bias), np.ones_like(block.up.bias))
    up = normed.into(block.up, seen[block.up], "levels")
    down = untouched.into(block.down, seen[block.down], "gelu")
    if block.activation == "quick_gelu":
        # That is SiLU of a multiple of its input, and onnxruntime's SiLU takes a third of the time.
        block = replace(block, activation="silu")
        up = replace(_weights_times(up, QUICK_GELU), bias=up.bias * QUICK_GELU)
        down = replace(_weights_times(down, 1 / QUICK_GELU), input="silu")
    return replace(
        block,
        value=mixed.from_values(block.value),
        out=mixed.into(block.out, seen[block.out], "signed"),
        mlp_norm=normed.from_norm(block.mlp_norm),
        up=up,
        down=down,
    )


def _weights_times(layer: Int8Linear, factor: float) -> Int8Linear:
    return replace(layer, weight=layer.weight * factor, steps=layer.steps * factor)


def _balanced_steps(weight: Floats, seen: Statistics) -> Floats:
    """Gives each channel's input and its weights the same spread."""
    ratio: Floats = (seen.variance + _TINY) / (np.square(weight).sum(axis=0) + _TINY)
    return ratio ** np.float32(0.25)


def _levels_grid(layers: Sequence[Linear], seen: Statistics) -> _Grid:
    """Coarser inputs make for finer weights. This finds the mix with the least rounding error."""
    weight = np.concatenate([layer.weight for layer in layers])
    influence = np.square(weight).sum(axis=0)
    finest = (seen.high - seen.low) * np.float32(_HEADROOM / 255) + _TINY
    balanced = _balanced_steps(weight, seen)
    balanced *= np.median(finest / balanced)

    def error(step: Floats) -> float:
        of_inputs = np.square(step) @ influence
        of_weights = np.square(weight_steps(weight * step)).sum() * (seen.variance / step**2).sum()
        return float(of_inputs + of_weights)

    choices = (np.maximum(finest, balanced * 1.3**power) for power in range(8))
    return _Grid((seen.high + seen.low) / 2, min(choices, key=error))
