"""The two towers as graphs, for any precision."""

import numpy as np

from egzsl_export.graph import Value, onnx_type
from egzsl_export.layers import Block, ImageTower, Linear, TextTower
from egzsl_export.merging import class_attention, merge
from egzsl_export.operators import Operators


def image_network(ops: Operators, tower: ImageTower) -> str:
    """From uint8 `pixels` [pictures, size, size, 3] to unit vectors."""
    tokens, width = tower.positions.shape
    x = _embed_patches(ops, tower)
    if tower.first_norm:
        x = ops.norm(x, tower.first_norm)

    sizes = None
    for index, block in enumerate(tower.blocks[:-1]):
        shape = [-1, tokens, width]
        inputs = _attention_inputs(ops, ops.norm(x, block.attention_norm), shape, block)
        x = ops.op("Add", x, _attend(ops, inputs, block, _size_bias(ops, sizes, tokens)))
        if keep := tower.merges.get(index):
            attention = class_attention(ops, *inputs[:2], sizes, block.heads, width)
            x = ops.op("Reshape", x, shape)
            x, sizes = merge(ops, x, ops.norm(x, block.mlp_norm), attention, sizes, tokens, keep)
            x, tokens = ops.op("Flatten", x, axis=2), keep
        x = _mlp(ops, x, block)

    x = _last_block(ops, x, [-1, tokens, width], sizes, tower)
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
        inputs = _attention_inputs(ops, ops.norm(x, block.attention_norm), shape, block)
        x = _mlp(ops, ops.op("Add", x, _attend(ops, inputs, block, causal=tower.causal)), block)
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


def _last_block(
    ops: Operators, x: str, shape: list[int], sizes: str | None, tower: ImageTower
) -> str:
    """Only one token is read at the end, so only that one asks a query and passes the MLP."""
    block = tower.blocks[-1]
    normed, first = ops.norm(x, block.attention_norm), _token(ops, x, shape, 0)
    if tower.probe is None:
        asking = _token(ops, normed, shape, 0)
    else:
        asking = ops.op("Expand", ops.floats(tower.probe), ops.op("Shape", first))
    inputs = (
        ops.op("Unsqueeze", ops.linear(asking, block.query), [1]),
        ops.op("Reshape", ops.linear(normed, block.key), shape),
        ops.op("Reshape", ops.linear(normed, block.value), shape),
    )
    answer = _attend(ops, inputs, block, _size_bias(ops, sizes, 1))
    return _mlp(ops, ops.op("Add", first, answer) if tower.probe is None else answer, block)


def _attention_inputs(ops: Operators, x: str, shape: Value, block: Block) -> tuple[str, str, str]:
    layers = (block.query, block.key, block.value)
    query, key, value = (ops.op("Reshape", ops.linear(x, layer), shape) for layer in layers)
    return query, key, value


def _attend(
    ops: Operators, inputs: tuple[str, str, str], block: Block, bias: str = "", causal: bool = False
) -> str:
    width = len(block.out.bias)
    mixed = ops.attention(*inputs, block.heads, width, bias, causal)
    return ops.linear(ops.op("Reshape", mixed, [-1, width]), block.out)


def _size_bias(ops: Operators, sizes: str | None, queries: int) -> str:
    """A token that stands for n patches draws the attention of n."""
    if sizes is None:
        return ""
    return ops.op("Expand", ops.op("Unsqueeze", ops.op("Log", sizes), [1]), [1, 1, queries, 1])


def _mlp(ops: Operators, x: str, block: Block) -> str:
    hidden = ops.activation(ops.linear(ops.norm(x, block.mlp_norm), block.up), block.activation)
    return ops.op("Add", x, ops.linear(hidden, block.down))


def _token(ops: Operators, x: str, shape: Value, index: int) -> str:
    return ops.op("Gather", ops.op("Reshape", x, shape), np.array(index, np.int64), axis=1)
