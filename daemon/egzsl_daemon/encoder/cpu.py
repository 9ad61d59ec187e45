"""The image graph on the CPU."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession

from egzsl_daemon.arrays import Floats, Pixels
from egzsl_daemon.encoder.cores import usable_cores
from egzsl_daemon.encoder.folder import Output
from egzsl_daemon.encoder.runtime import open_session


class CpuEngine:
    """Every picture is a run of its own: one to a core under load, over all cores when alone.

    Threads that share a picture wait for each other at every operator, and spin while one of them
    has lost its core to a decoder. That is the price of a quick answer, not of a high rate.
    """

    def __init__(self, graph: Path) -> None:
        self._cores = usable_cores()
        self._one_core = open_session(graph, 1)
        self._all_cores = open_session(graph, self._cores) if self._cores > 1 else self._one_core
        self.provider: str = self._one_core.get_providers()[0]
        self.batch_size = 8 * self._cores

    def run(self, pixels: Pixels, outputs: Sequence[Output]) -> list[Floats]:
        left_over = len(pixels) % self._cores
        side_by_side = len(pixels) - (left_over if left_over**2 <= self._cores else 0)
        # Threads for this call alone, so that frames never queue behind a lesson's shots.
        with ThreadPoolExecutor(self._cores, thread_name_prefix="encode") as workers:
            parts = list(workers.map(partial(_run, self._one_core, outputs), pixels[:side_by_side]))
        parts += [_run(self._all_cores, outputs, picture) for picture in pixels[side_by_side:]]
        return [np.concatenate(output) for output in zip(*parts, strict=True)]


def _run(session: InferenceSession, outputs: Sequence[Output], picture: Pixels) -> list[Floats]:
    return list(session.run(outputs, {"pixels": picture[None]}))
