"""The image graph in each precision. One that strays from open_clip is left out."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from egzsl_daemon.encoder.cpu import CpuEngine
from egzsl_daemon.encoder.folder import (
    EXACT,
    PARITY,
    TENSORRT_GRAPH,
    Precision,
    Reference,
    cosines,
    image_graph,
)
from egzsl_export.bars import shortcuts
from egzsl_export.graph import Graph
from egzsl_export.int8.calibration import calibrate
from egzsl_export.int8.operators import Int8Operators
from egzsl_export.int8.quantize import quantize
from egzsl_export.layers import ImageTower
from egzsl_export.networks import image_network
from egzsl_export.operators import Operators, UnfusedOperators
from egzsl_export.progress import say
from egzsl_export.samples import SHAPES
from egzsl_export.source import UnsupportedError

# Of the mean cosine over the parity pictures of one shape.
SHORTCUT_LOSS = 0.0016


def write_image_graphs(
    tower: ImageTower, reference: Reference, folder: Path
) -> dict[Precision, float]:
    """Returns the mean cosine to open_clip of each precision that was kept."""
    parity: dict[Precision, float] = {}

    def write(precision: Precision, tower: ImageTower, graphs: Mapping[str, Operators]) -> None:
        weights = _weights(folder, precision)
        for name, ops in graphs.items():
            ops.graph.save(folder / name, weights, image_network(ops, tower))
        cosine = min(_mean_cosine(folder / name, reference) for name in graphs)
        say(f"The {precision} image encoder has a mean cosine of {cosine:.4f} to open_clip")
        if cosine >= PARITY:
            parity[precision] = round(cosine, 5)
        else:
            say(f"That is below {PARITY}, so {precision} is left out")
            for file in (weights, *(folder / name for name in graphs)):
                file.unlink()

    write("fp32", tower, {image_graph("fp32"): Operators(Graph(), np.float32)})
    if parity.get("fp32", 0) < EXACT:
        raise UnsupportedError("its image tower has layers that the exporter does not know")
    write(
        "fp16",
        tower,
        {
            image_graph("fp16"): Operators(Graph(), np.float16),
            TENSORRT_GRAPH: UnfusedOperators(Graph(), np.float16),
        },
    )
    quantized = quantize(tower, calibrate(tower, folder))
    write(
        "int8",
        _with_shortcuts(quantized, reference, folder),
        {image_graph("int8"): Int8Operators(Graph())},
    )
    return parity


def _with_shortcuts(tower: ImageTower, reference: Reference, folder: Path) -> ImageTower:
    """The int8 tower with the boldest shortcut that it can afford for each shape's bars, if any."""

    def cosine(candidate: ImageTower, rows: slice) -> float:
        ops, graph = Int8Operators(Graph()), folder / image_graph("int8")
        ops.graph.save(graph, _weights(folder, "int8"), image_network(ops, candidate))
        return _mean_cosine(graph, reference, rows)

    kept = []
    for place, (name, shape) in enumerate(SHAPES.items(), start=1):
        rows = slice(place, None, 1 + len(SHAPES))
        least = max(PARITY, cosine(tower, rows) - SHORTCUT_LOSS)
        for bars in shortcuts(tower, shape, folder):
            if cosine(replace(tower, bars=(bars,)), rows) >= least:
                say(f"A {name} frame takes {len(bars.kept)} of {len(bars.places)} tokens in int8")
                kept.append(bars)
                break
    return replace(tower, bars=tuple(kept))


def _weights(folder: Path, precision: Precision) -> Path:
    """The graphs of a precision share one file."""
    return folder / f"image.{precision}.safetensors"


def _mean_cosine(graph: Path, reference: Reference, rows: slice = slice(None)) -> float:
    (vectors,) = CpuEngine(graph).run(reference.pixels[rows], ["vectors"])
    return float(cosines(vectors, reference.image_vectors[rows]).mean())
