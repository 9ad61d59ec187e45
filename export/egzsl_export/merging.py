"""Less work a picture: late in the tower, tokens that matter little join ones that they resemble.

As in Bolya et al., "Token Merging" (2023), a merged token is the mean of its members and draws
attention in proportion to their number. Here the choice also weighs the class token's attention.
"""

import numpy as np

from egzsl_export.graph import onnx_type
from egzsl_export.layers import ImageTower
from egzsl_export.operators import Operators

_SHARE_KEPT_AT_DEPTH = {7 / 12: 3 / 4, 9 / 12: 1 / 2}
_FEWEST_TOKENS = 196  # Larger patches have too little in common.
_BEYOND_ANY = 1000.0


def merging_plan(tower: ImageTower) -> dict[int, int]:
    """How many tokens go on from the attention of which block."""
    tokens, blocks = len(tower.positions), len(tower.blocks)
    if tower.probe is not None or tokens < _FEWEST_TOKENS:
        return {}
    return {
        int(depth * blocks): round(kept * tokens) for depth, kept in _SHARE_KEPT_AT_DEPTH.items()
    }


def class_attention(
    ops: Operators, query: str, key: str, sizes: str | None, heads: int, width: int
) -> str:
    """How much the class token attends to each token, over all heads: [pictures, 1, tokens]."""
    asks = ops.op("Mul", ops.op("Slice", query, [0], [1], [1]), ops.floats((width / heads) ** -0.5))
    by_head = ops.op("Mul", asks, ops.floats(np.eye(heads).repeat(width // heads, axis=1)))
    logits = ops.op("ms.FusedMatMul", by_head, key, transB=1)
    if sizes:
        logits = ops.op("Add", logits, ops.op("Log", sizes))
    return ops.op("ReduceMean", ops.op("Softmax", logits), [1])


def merge(
    ops: Operators, x: str, looks: str, attention: str, sizes: str | None, tokens: int, keep: int
) -> tuple[str, str]:
    """`keep` tokens [pictures, keep, width], and how many patches each is [pictures, 1, keep]."""
    op = ops.op
    likeness = _likeness(ops, looks, tokens)

    # A token is worth keeping if it is attended to, and unlike every token that matters more.
    matters = op("Add", attention, ops.floats(np.eye(1, tokens) * _BEYOND_ANY))
    mattering = op("Transpose", matters, perm=[0, 2, 1])
    with_betters = op("Where", op("Less", mattering, matters), likeness, ops.floats(-1))
    novelty = op("Sub", ops.floats(1), op("ReduceMax", with_betters, [2]))
    _, kept = ops.graph.ops(2, "TopK", op("Mul", novelty, mattering), [keep], axis=1)

    # Sorted by worth, so the class token stays first.
    nearest = op("ArgMax", op("GatherND", likeness, kept, batch_dims=1), axis=1)
    members = op("Equal", nearest, np.arange(keep, dtype=np.int64)[:, None])
    members = op("Cast", members, to=onnx_type(ops.dtype))
    if sizes:
        members = op("Mul", members, sizes)
    totals = op("ReduceSum", members, [2])
    return op("MatMul", op("Div", members, totals), x), op("Transpose", totals, perm=[0, 2, 1])


def _likeness(ops: Operators, looks: str, tokens: int) -> str:
    """Cosines about the picture's mean. A token is likest itself, and the class token like none."""
    centred = ops.op("Sub", looks, ops.op("ReduceMean", looks, [1]))
    unit = ops.op("LpNormalization", centred)
    rules = np.zeros((tokens, tokens))
    rules[0] = rules[:, 0] = -_BEYOND_ANY
    np.fill_diagonal(rules, _BEYOND_ANY)
    return ops.op("Add", ops.op("ms.FusedMatMul", unit, unit, transB=1), ops.floats(rules))
