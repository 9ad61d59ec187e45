"""The two towers as graphs, for any precision."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_export.graph import Value, onnx_type
from egzsl_export.layers import Bars, Block, ImageTower, Linear, TextTower
from egzsl_export.operators import Operators
from egzsl_export.patches import patch_tokens

Restore = Callable[[str, str], tuple[str, str]]
"""Adds the keys and values of skipped tokens to those of the computed ones."""


def image_network(ops: Operators, tower: ImageTower) -> dict[str, str]:
    """From uint8 `pixels` [pictures, size, size, 3] to unit `vectors`, and `patches`."""
    tokens, width = tower.positions.shape
    shape = [1, -1, width] if tower.bars else [-1, tokens, width]
    size = tower.size
    pixels = ops.graph.input("pixels", np.uint8, [1 if tower.bars else "pictures", size, size, 3])
    x = _embed_patches(ops, pixels, tower)
    restores: list[Restore] = [_as_they_are] * len(tower.blocks)
    cells = np.arange(tokens - tower.grid**2, tokens)
    places: Value = cells
    if tower.bars:
        x, restores, places = _skip_bars(ops, pixels, x, tower.bars, cells)
    if tower.first_norm:
        x = ops.norm(x, tower.first_norm)
    *blocks, last = tower.blocks
    states = [x]
    for block, restore in zip(blocks, restores, strict=False):
        x = _block(ops, x, block, shape, restore)
        states.append(x)

    # Only one token is read at the end, so only that one asks a query and passes the last MLP.
    normed = ops.norm(x, last.attention_norm)
    first = _token(ops, x, shape, 0)
    if tower.probe is None:
        asking = _token(ops, normed, shape, 0)
    else:
        asking = ops.op("Expand", ops.floats(tower.probe), ops.op("Shape", first))
    x = _attend(ops, asking, [-1, 1, width], normed, shape, last, restores[-1])
    x = _mlp(ops, ops.op("Add", first, x) if tower.probe is None else x, last)
    if tower.last_norm:
        x = ops.norm(x, tower.last_norm)
    vectors = ops.unit_rows(ops.linear(x, tower.projection) if tower.projection else x)
    return {"vectors": vectors, "patches": patch_tokens(ops, tower, states, places)}


def text_network(ops: Operators, tower: TextTower) -> str:
    """From `tokens` [texts, length] to unit vectors, read at the last position."""
    weights = tower.weights
    tokens = ops.graph.input("tokens", np.int64, ["texts", "length"])
    length = ops.op("Shape", tokens, start=1)
    positions = ops.op("Slice", weights["positional_embedding"], [0], length)
    x = ops.op("Add", ops.op("Gather", weights["token_embedding.weight"], tokens), positions)
    shape = ops.op("Shape", x)
    x = ops.op("Flatten", x, axis=2)
    for block in tower.blocks:
        x = _block(ops, x, block, shape, _as_they_are, tower.causal)
    x = ops.norm(_token(ops, x, shape, -1), tower.last_norm)
    if "text_projection" in weights:
        return ops.unit_rows(ops.op("MatMul", x, weights["text_projection"]))
    projection = Linear(weights["text_projection.weight"], weights["text_projection.bias"])
    return ops.unit_rows(ops.linear(x, projection))


def _embed_patches(ops: Operators, pixels: str, tower: ImageTower) -> str:
    size, patch, side = tower.size, tower.patch, tower.grid
    x = ops.op("Cast", pixels, to=onnx_type(ops.dtype))
    if size % patch:
        x = ops.op("Slice", x, [0, 0], [side * patch] * 2, [1, 2])
    x = ops.op("Mul", ops.op("Sub", x, ops.floats(128)), ops.floats(1 / 64))
    x = ops.op("Reshape", x, [-1, side, patch, side, patch * 3])
    x = ops.op("Transpose", x, perm=[0, 1, 3, 2, 4])
    x = ops.op("Reshape", x, [-1, side * side, patch * patch * 3])
    x = ops.op("MatMul", x, ops.floats(tower.patch_weight.T))
    if tower.probe is None:
        # Zeros in the class token's place. Pad would fall to the CPU in some CUDA builds.
        zeros = ops.op("Mul", ops.op("Slice", x, [0], [1], [1]), ops.floats(0))
        x = ops.op("Concat", zeros, x, axis=1)
    return ops.op("Flatten", ops.op("Add", x, ops.floats(tower.positions)), axis=2)


def _has_bars(ops: Operators, pixels: str, bars: Bars) -> str:
    """1 or 0."""
    brightest = ops.op("ReduceMax", ops.op("Gather", pixels, bars.rows, axis=1), keepdims=0)
    black = ops.op("Not", ops.op("Cast", brightest, to=onnx_type(bool)))
    return ops.op("Cast", black, to=onnx_type(np.int64))


def _skip_bars(
    ops: Operators, pixels: str, x: str, choices: Sequence[Bars], cells: Indexes
) -> tuple[str, list[Restore], str]:
    """The tokens to compute, each block's way to restore the rest, and the cells' places."""
    # Thick bars include thin ones, so the count of those found names the thickest.
    found = reduce(partial(ops.op, "Add"), (_has_bars(ops, pixels, bars) for bars in choices))
    found = ops.op("Reshape", found, [1])

    def chosen(without_bars: NDArray[Any], by_choice: Iterable[NDArray[Any]]) -> str:
        parts = [without_bars, *by_choice]
        edges = np.cumsum([0, *map(len, parts)], dtype=np.int64)
        start, end = (ops.op("Gather", each, found) for each in (edges[:-1], edges[1:]))
        return ops.op("Slice", np.concatenate(parts), start, end)

    every = np.arange(len(choices[0].places))
    stand_ins = chosen(every[:0], (bars.stand_ins for bars in choices))

    def restored(rows: str, offsets: list[Floats]) -> str:
        missing = ops.op("Add", ops.op("Gather", rows, stand_ins), chosen(offsets[0][:0], offsets))
        return ops.op("Concat", rows, missing, axis=0)  # Attention takes keys in any order.

    def restore(block: int, key: str, value: str) -> tuple[str, str]:
        return (
            restored(key, [bars.key_offsets[block] for bars in choices]),
            restored(value, [bars.value_offsets[block] for bars in choices]),
        )

    return (
        ops.op("Gather", x, chosen(every, (bars.kept for bars in choices))),
        [partial(restore, block) for block in range(len(choices[0].key_offsets))],
        chosen(cells, (bars.places[cells] for bars in choices)),
    )


def _as_they_are(key: str, value: str) -> tuple[str, str]:
    return key, value


def _block(
    ops: Operators, x: str, block: Block, shape: Value, restore: Restore, causal: bool = False
) -> str:
    normed = ops.norm(x, block.attention_norm)
    x = ops.op("Add", x, _attend(ops, normed, shape, normed, shape, block, restore, causal))
    return _mlp(ops, x, block)


def _attend(
    ops: Operators,
    asking: str,
    asking_shape: Value,
    asked: str,
    asked_shape: Value,
    block: Block,
    restore: Restore,
    causal: bool = False,
) -> str:
    query = ops.op("Reshape", ops.linear(asking, block.query), asking_shape)
    both = restore(ops.linear(asked, block.key), ops.linear(asked, block.value))
    key, value = (ops.op("Reshape", rows, asked_shape) for rows in both)
    width = len(block.out.bias)
    mixed = ops.attention(query, key, value, block.heads, width, causal)
    return ops.linear(ops.op("Reshape", mixed, [-1, width]), block.out)


def _mlp(ops: Operators, x: str, block: Block) -> str:
    hidden = ops.activation(ops.linear(ops.norm(x, block.mlp_norm), block.up), block.activation)
    return ops.op("Add", x, ops.linear(hidden, block.down))


def _token(ops: Operators, x: str, shape: Value, index: int) -> str:
    return ops.op("Gather", ops.op("Reshape", x, shape), np.array(index, np.int64), axis=1)
