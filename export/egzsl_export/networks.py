"""The two towers as graphs, for any precision."""

import numpy as np

from egzsl_export.graph import Value, onnx_type
from egzsl_export.layers import Block, ImageTower, Linear, TextTower
from egzsl_export.operators import Operators


def image_network(ops: Operators, tower: ImageTower) -> str:
    """From uint8 `pixels` [pictures, size, size, 3] to unit vectors."""
    tokens, width = tower.positions.shape
    shape = [-1, tokens, width]
    x = _embed_patches(ops, tower)
    if tower.first_norm:
        x = ops.norm(x, tower.first_norm)
    *blocks, last = tower.blocks
    for block in blocks:
        x = _block(ops, x, block, shape, causal=False)

    # Only one token is read at the end, so only that one asks a query and passes the last MLP.
    normed = ops.norm(x, last.attention_norm)
    first = _token(ops, x, shape, 0)
    if tower.probe is None:
        asked = _attend(ops, _token(ops, normed, shape, 0), [-1, 1, width], normed, shape, last)
        x = ops.op("Add", first, asked)
    else:
        probes = ops.op("Expand", ops.floats(tower.probe), ops.op("Shape", first))
        x = _attend(ops, probes, [-1, 1, width], normed, shape, last)
    x = _mlp(ops, x, last)
    if tower.last_norm:
        x = ops.norm(x, tower.last_norm)
    return ops.unit_rows(ops.linear(x, tower.projection) if tower.projection else x)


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
        x = _block(ops, x, block, shape, tower.causal)
    x = ops.norm(_token(ops, x, shape, -1), tower.last_norm)
    if "text_projection" in weights:
        return ops.unit_rows(ops.op("MatMul", x, weights["text_projection"]))
    projection = Linear(weights["text_projection.weight"], weights["text_projection.bias"])
    return ops.unit_rows(ops.linear(x, projection))


def _embed_patches(ops: Operators, tower: ImageTower) -> str:
    size, patch, side = tower.size, tower.patch, tower.size // tower.patch
    x = ops.graph.input("pixels", np.uint8, ["pictures", size, size, 3])
    x = ops.op("Cast", x, to=onnx_type(ops.dtype))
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


def _block(ops: Operators, x: str, block: Block, shape: Value, causal: bool) -> str:
    normed = ops.norm(x, block.attention_norm)
    x = ops.op("Add", x, _attend(ops, normed, shape, normed, shape, block, causal))
    return _mlp(ops, x, block)


def _attend(
    ops: Operators,
    asking: str,
    asking_shape: Value,
    asked: str,
    asked_shape: Value,
    block: Block,
    causal: bool = False,
) -> str:
    query = ops.op("Reshape", ops.linear(asking, block.query), asking_shape)
    key = ops.op("Reshape", ops.linear(asked, block.key), asked_shape)
    value = ops.op("Reshape", ops.linear(asked, block.value), asked_shape)
    width = len(block.out.bias)
    mixed = ops.attention(query, key, value, block.heads, width, causal)
    return ops.linear(ops.op("Reshape", mixed, [-1, width]), block.out)


def _mlp(ops: Operators, x: str, block: Block) -> str:
    hidden = ops.activation(ops.linear(ops.norm(x, block.mlp_norm), block.up), block.activation)
    return ops.op("Add", x, ops.linear(hidden, block.down))


def _token(ops: Operators, x: str, shape: Value, index: int) -> str:
    return ops.op("Gather", ops.op("Reshape", x, shape), np.array(index, np.int64), axis=1)
