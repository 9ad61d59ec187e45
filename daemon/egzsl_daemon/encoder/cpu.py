"""The image graph on the CPU."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from egzsl_daemon.arrays import Floats, Pixels
from egzsl_daemon.encoder.cores import usable_cores
from egzsl_daemon.encoder.runtime import open_session


class CpuEngine:
    """Runs pictures one at a time, side by side.

    A lone picture spreads over every core. With one picture for each core, no core waits for
    another between operators, and a picture's activations stay in its core's cache.
    """

    def __init__(self, graph: Path) -> None:
        cores = usable_cores()
        self._session = open_session(graph, cores)
        self._workers = ThreadPoolExecutor(cores, thread_name_prefix="encode")
        self.provider: str = self._session.get_providers()[0]
        self.batch_size = 4 * cores

    def run(self, pixels: Pixels) -> Floats:
        return np.concatenate(list(self._workers.map(self._run_one, pixels)))

    def _run_one(self, picture: Pixels) -> Floats:
        vector: Floats = self._session.run(None, {"pixels": picture[None]})[0]
        return vector
