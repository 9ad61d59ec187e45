"""The `patches` output: a short token for each cell of the grid, from the tower's middle blocks."""

from collections.abc import Sequence

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_export.graph import Value
from egzsl_export.layers import ImageTower
from egzsl_export.operators import Operators

# Blocks 6 and 8 of 12. Later ones say more of what the picture is, and less of what is where.
DEPTHS = (1 / 2, 2 / 3)
_DIMENSIONS = 128


def projection(width: int) -> Floats:
    """Random and orthonormal, so it keeps cosines. Stored patches depend on its never changing."""
    axes, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((width, width)))
    return axes[:, :_DIMENSIONS].astype(np.float32)


def patch_width(tower: ImageTower) -> int:
    return len(DEPTHS) * min(_DIMENSIONS, tower.positions.shape[1])


def patch_tokens(ops: Operators, tower: ImageTower, states: Sequence[str], places: Value) -> str:
    """[pictures, cells, patch width], in which each block's part has unit length.

    `states[n]` is the residual stream after n blocks, and `places` are the cells' rows in it.
    """
    tokens, width = tower.positions.shape
    depth = len(tower.blocks) - (tower.probe is not None)
    axes = projection(width)
    matrices = [axes @ each for each in tower.whitening] or [axes] * len(DEPTHS)
    chosen = [states[min(round(share * depth), len(states) - 1)] for share in DEPTHS]
    parts = [ops.op("MatMul", x, ops.floats(m)) for x, m in zip(chosen, matrices, strict=True)]
    joined = ops.op("Concat", *map(ops.unit_rows, parts), axis=1)
    shape = [1, -1] if tower.bars else [-1, tokens]
    return ops.op("Gather", ops.op("Reshape", joined, [*shape, patch_width(tower)]), places, axis=1)
