"""Rounding a layer's weights to int8.

Each input's rounding error is made up for by the inputs not yet rounded, as in Frantar et al.,
"GPTQ" (2023).

An x86 CPU without VNNI adds two neighbouring products in 16 bits, and saturates. Keeping each
pair of neighbouring weights within 128 rules that out (255 * 128 < 2**15), so every CPU gives the
same sums. It costs about half a bit, where halving the range would cost a whole one.
"""

import numpy as np
import torch
from numpy.typing import NDArray

from egzsl_daemon.arrays import Floats

LARGEST = 127
LARGEST_PAIR = 128
_DAMPING = 0.03  # A few photos give a rough covariance, so it is shrunk toward a sphere.
_BLOCK = 64


def weight_steps(weight: Floats) -> Floats:
    """The finest step, for each output, at which its weights and their pairs fit."""
    even = weight.shape[1] // 2 * 2
    pairs = weight[:, 0:even:2] + weight[:, 1:even:2]
    steps: Floats = np.maximum(
        np.abs(weight).max(axis=1) / LARGEST, np.abs(pairs).max(axis=1) / LARGEST_PAIR
    )
    return np.maximum(steps, np.float32(1e-20))


def round_weights(weight: Floats, covariance: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Integers of shape [inputs, outputs], and each output's step."""
    steps = weight_steps(weight)
    wanted = np.ascontiguousarray((weight / steps[:, None]).T)
    carry = _carry(covariance)
    rounded = np.zeros_like(wanted)
    errors = np.zeros_like(wanted)
    for start in range(0, len(wanted), _BLOCK):
        stop = min(start + _BLOCK, len(wanted))
        targets = wanted[start:stop] + carry[start:stop, :start] @ errors[:start]
        for row in range(start, stop):
            level = np.rint(targets[row - start] + carry[row, start:row] @ errors[start:row])
            if row % 2:
                level = level.clip(
                    -LARGEST_PAIR - rounded[row - 1], LARGEST_PAIR - rounded[row - 1]
                )
            rounded[row] = level.clip(-LARGEST, LARGEST)
            errors[row] = wanted[row] - rounded[row]
    return rounded.astype(np.int8), steps


def _carry(covariance: Floats) -> Floats:
    """Row i says how much of each earlier input's error input i takes on.

    It is L in covariance = L.T @ D @ L, with a unit diagonal, which needs no inverse.
    """
    damped = torch.from_numpy(covariance).flip(0, 1)
    damped.diagonal().add_(_DAMPING * damped.diagonal().mean() + 1e-12)
    factor = torch.linalg.cholesky(damped).flip(0, 1).T
    return np.ascontiguousarray(factor / factor.diagonal()[:, None])
