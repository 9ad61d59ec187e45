"""A transformer's weights as plain arrays, whichever library they came from."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.encoder.folder import Activation

BlockActivation = Activation | Literal["silu"]


@dataclass(frozen=True, eq=False)
class Linear:
    weight: Floats
    """[outputs, inputs]"""
    bias: Floats


@dataclass(frozen=True, eq=False)
class Norm:
    gain: Floats
    bias: Floats
    epsilon: float


@dataclass(frozen=True, eq=False)
class Block:
    """x + out(attention(norm(x))), then x + down(activation(up(norm(x))))."""

    attention_norm: Norm
    query: Linear
    key: Linear
    value: Linear
    out: Linear
    mlp_norm: Norm
    up: Linear
    down: Linear
    heads: int
    activation: BlockActivation


@dataclass(frozen=True, eq=False)
class Bars:
    """The tokens to skip in a picture whose `rows` of pixels are all black."""

    rows: Indexes
    kept: Indexes
    stand_ins: Indexes
    """For each skipped token, the place in `kept` of the one that it takes after."""
    key_offsets: Floats
    """[blocks, skipped tokens, width]: how each differs from its stand-in."""
    value_offsets: Floats

    @property
    def places(self) -> Indexes:
        """For every token, its place in `kept`, or that of its stand-in."""
        places = np.full(len(self.kept) + len(self.stand_ins), -1)
        places[self.kept] = np.arange(len(self.kept))
        places[places < 0] = self.stand_ins
        return places


@dataclass(frozen=True, eq=False)
class ImageTower:
    """Read at the first token of its last block.

    That token is CLIP's class token. SigLIP has none: its last block is an attention pool, whose
    one query is the constant `probe`.
    """

    size: int
    patch: int
    patch_weight: Floats
    """[width, patch * patch * 3], for pixels as (level - 128) / 64."""
    positions: Floats
    """[tokens, width], with the patch bias and any class token added in."""
    first_norm: Norm | None
    blocks: tuple[Block, ...]
    probe: Floats | None
    last_norm: Norm | None
    projection: Linear | None
    bars: tuple[Bars, ...] = ()
    """The thinnest first. With any, the graph takes one picture a run."""
    whitening: tuple[Floats, ...] = ()
    """For each block that gives patch tokens, a matrix that follows their projection."""

    @property
    def grid(self) -> int:
        """Patches a side."""
        return self.size // self.patch


@dataclass(frozen=True, eq=False)
class TextTower:
    weights: dict[str, Floats]
    """The state of open_clip's TextTransformer. The arrays below are views of these."""
    blocks: tuple[Block, ...]
    causal: bool
    last_norm: Norm
