"""The image encoder: the fastest engine that gives the right vectors on this host."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, Protocol

import numpy as np

from egzsl_daemon.arrays import Floats, Pixels
from egzsl_daemon.choices import Device
from egzsl_daemon.encoder import gpu
from egzsl_daemon.encoder.cpu import CpuEngine
from egzsl_daemon.encoder.folder import (
    TENSORRT_GRAPH,
    ModelFolder,
    Output,
    Precision,
    cosines,
    image_graph,
)
from egzsl_daemon.encoder.runtime import cause, require_one_wheel
from egzsl_daemon.errors import UserError

log = logging.getLogger(__name__)


# Two photos keep the start quick. They can stray further than the mean of many, while a host
# whose arithmetic is at fault lands far lower.
_START_PHOTOS = 2
_START_COSINE = 0.99


class Engine(Protocol):
    provider: str
    batch_size: int

    def run(self, pixels: Pixels, outputs: Sequence[Output]) -> list[Floats]: ...


@dataclass(frozen=True)
class _Candidate:
    device: Literal["cuda", "cpu"]
    precision: Precision
    start: Callable[[], Engine]


class ImageEncoder:
    """Warmed, and checked against the folder's reference vectors. Safe to share among threads."""

    def __init__(self, folder: ModelFolder, device: Device = "auto") -> None:
        require_one_wheel()
        self.folder = folder
        self.fallback: str | None = None
        """Why a GPU that is present is not in use."""
        self._candidates = self._candidates_for(device)
        self._switching = threading.Lock()
        self._engine, self.precision = self._next_faithful()

    @property
    def provider(self) -> str:
        return self._engine.provider

    @property
    def batch_size(self) -> int:
        """The most pictures worth passing at once."""
        return self._engine.batch_size

    def encode(self, pixels: Pixels) -> Floats:
        """Unit rows for pictures of shape [N, size, size, 3]. No row depends on another."""
        return self._run(pixels, ["vectors"])[0]

    def encode_with_patches(self, pixels: Pixels) -> tuple[Floats, Floats | None]:
        """Also the tokens [N, cells, width] of the grid, row by row, if the folder gives them."""
        if not self.folder.manifest.patch_grid:
            return self.encode(pixels), None
        vectors, patches = self._run(pixels, ["vectors", "patches"])
        return vectors, patches

    def _run(self, pixels: Pixels, outputs: Sequence[Output]) -> list[Floats]:
        if len(pixels) == 0:
            shapes = self.folder.manifest.outputs
            return [np.empty((0, *shapes[name]), np.float32) for name in outputs]
        while True:
            engine = self._engine
            results = engine.run(pixels, outputs)
            if all(np.isfinite(result).all() for result in results):
                return results
            with self._switching:
                if engine is self._engine:
                    log.warning("The %s encoder overflowed, so it is given up", self.precision)
                    self._engine, self.precision = self._next_faithful()

    def _candidates_for(self, device: Device) -> Iterator[_Candidate]:
        if device != "cpu":
            if (missing := gpu.why_no_gpu()) is None:
                yield from self._gpu_candidates()
            elif device == "cuda" or gpu.gpu_attached():
                self.fallback = missing
        if device == "cuda":
            raise UserError(f"--device cuda cannot be used: {self.fallback}.")
        for precision in self._exported("int8", "fp32"):
            graph = self.folder.path / image_graph(precision)
            yield _Candidate("cpu", precision, partial(CpuEngine, graph))

    def _gpu_candidates(self) -> Iterator[_Candidate]:
        manifest = self.folder.manifest

        def start(graph: str) -> Engine:
            providers = gpu.cuda_providers()
            if graph == TENSORRT_GRAPH:
                log.info("Starting TensorRT; its first start builds an engine, for some minutes")
                providers.insert(0, gpu.tensorrt_provider(manifest))
            return gpu.BoundEngine(self.folder.path / graph, manifest, providers)

        if TENSORRT_GRAPH in manifest.files and gpu.tensorrt_usable():
            yield _Candidate("cuda", "fp16", partial(start, TENSORRT_GRAPH))
        for precision in self._exported("fp16", "fp32"):
            yield _Candidate("cuda", precision, partial(start, image_graph(precision)))

    def _exported(self, *precisions: Precision) -> list[Precision]:
        return [precision for precision in precisions if precision in self.folder.manifest.parity]

    def _next_faithful(self) -> tuple[Engine, Precision]:
        reason = "its vectors are not finite"
        for candidate in self._candidates:
            try:
                engine = candidate.start()
                self._check(engine)
            except Exception as error:  # onnxruntime's errors share no narrower base.
                reason = cause(error)
                log.warning("Not using %s on %s: %s", candidate.precision, candidate.device, reason)
                if candidate.device == "cuda":
                    self.fallback = reason
                continue
            if candidate.device == "cuda":
                self.fallback = None
            return engine, candidate.precision
        raise UserError(f"No graph in {self.folder.path} works on this host: {reason}")

    def _check(self, engine: Engine) -> None:
        reference = self.folder.reference()
        (vectors,) = engine.run(reference.pixels[:_START_PHOTOS], ["vectors"])
        cosine = cosines(vectors, reference.image_vectors[:_START_PHOTOS]).mean()
        if cosine < _START_COSINE:
            raise UserError(f"its cosine to the reference vectors is only {cosine:.3f}")
