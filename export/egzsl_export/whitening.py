"""Spreading a model's patch tokens as far apart as those of CLIP ViT-B/16.

The daemon's anomaly thresholds are distances between that model's tokens. SigLIP2's lie closer
together, so new things would pass for usual. Partial whitening shrinks the directions that most
tokens share, and costs nothing at run time since it folds into the projection.
"""

from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.linear import unit
from egzsl_export.graph import Graph
from egzsl_export.layers import ImageTower
from egzsl_export.networks import image_network
from egzsl_export.operators import Operators
from egzsl_export.patches import DEPTHS
from egzsl_export.probing import probe
from egzsl_export.samples import calibration_pixels

# The mean cosine distance from a patch to the nearest in an unrelated photo. ViT-B/16 has 0.683.
SPREAD = 0.68
_PICTURES, _UNRELATED = 20, 10  # The first are whole photos, and the rest crops of them.
_STRENGTHS = np.linspace(0, 0.5, 6)


def whitened(tower: ImageTower, scratch: Path) -> ImageTower:
    """With as much whitening as reaches SPREAD, which may be none."""
    pictures = _tokens(tower, scratch)
    blocks = np.split(np.concatenate(pictures).astype(np.float64), len(DEPTHS), axis=1)
    spectra = [np.linalg.eigh(block.T @ block) for block in blocks]

    def matrices(strength: float) -> tuple[Floats, ...]:
        # Symmetric, so hosts whose eigenvectors differ in sign or order still agree.
        return tuple(
            ((axes * np.maximum(sizes / sizes[-1], 1e-6) ** (-strength / 2)) @ axes.T).astype(
                np.float32
            )
            for sizes, axes in spectra
        )

    spreads = [_spread(pictures[:_UNRELATED], matrices(strength)) for strength in _STRENGTHS]
    strength = float(np.interp(SPREAD, spreads, _STRENGTHS))
    return replace(tower, whitening=matrices(strength)) if strength else tower


def _tokens(tower: ImageTower, scratch: Path) -> list[Floats]:
    """Of each calibration picture, without its bars."""
    pixels, grid, patch = calibration_pixels(tower.size, _PICTURES), tower.grid, tower.patch
    cells = pixels[:, : grid * patch, : grid * patch].reshape(-1, grid, patch, grid, patch * 3)
    lit = cells.any(axis=(2, 4)).reshape(len(pixels), -1)
    ops = Operators(Graph(), np.float32)
    output = image_network(ops, tower)["patches"]
    batches = probe(ops.graph, [output], pixels, scratch, "Measuring the patch tokens")
    tokens = np.concatenate([batch for (batch,) in batches])
    return [each[inside] for each, inside in zip(tokens, lit, strict=True)]


def _spread(pictures: list[Floats], matrices: tuple[Floats, ...]) -> float:
    def transformed(tokens: Floats) -> Floats:
        parts = zip(np.split(tokens, len(matrices), axis=1), matrices, strict=True)
        return unit(np.hstack([unit(part @ matrix) for part, matrix in parts]))

    pairs = permutations(map(transformed, pictures), 2)
    return float(np.mean([1 - (one @ other.T).max(axis=1).mean() for one, other in pairs]))
