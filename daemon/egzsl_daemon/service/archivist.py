"""Writes checkpoints to disk and to the state topic, so that serving waits for neither."""

import contextlib
import queue
import time

from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.outbox import Outbox
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.monitoring.problems import Problems
from egzsl_daemon.service.worker import Worker
from egzsl_daemon.state.checkpoint import Checkpoint
from egzsl_daemon.state.pool import Pool
from egzsl_daemon.state.shelf import Shelf

RETRY_SECONDS = 5.0


class Archivist(Worker):
    """When the disk or the broker falls behind, only the newest checkpoint waits for it."""

    saves_state = True

    def __init__(
        self, cluster: Cluster, shelf: Shelf, pool: Pool, problems: Problems, metrics: Metrics
    ) -> None:
        super().__init__("archivist")
        self.shelf = shelf
        self.pool = pool
        self.written_at: float | None = None
        self._problems = problems
        self._metrics = metrics
        self._outbox = Outbox(cluster)
        self._inbox: queue.SimpleQueue[tuple[Checkpoint, set[int]]] = queue.SimpleQueue()
        self._unwritten: Checkpoint | None = None
        self._unshared: dict[int, Checkpoint] = {}
        self._write_at = 0.0

    def keep(self, checkpoint: Checkpoint, owned: set[int]) -> None:
        """Only a partition's owner shares it."""
        self._inbox.put((checkpoint, owned & checkpoint.header.partitions.keys()))

    def step(self) -> None:
        self._collect(timeout=0.2)
        if time.monotonic() >= self._write_at:
            self._write()
        self._share()

    def finish(self) -> None:
        self._collect(timeout=0)
        self._write()
        for _ in ("what was under way", "the last checkpoint"):
            self._share()
            self._outbox.flush(2)

    def _collect(self, timeout: float) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                self._unwritten, owned = self._inbox.get(timeout=timeout)
                self._unshared |= dict.fromkeys(owned, self._unwritten)
                timeout = 0

    def _write(self) -> None:
        if self._unwritten is None:
            return
        started = time.monotonic()
        try:
            self.shelf.add(self._unwritten)
        except OSError as error:
            message = f"cannot write a checkpoint in {self.shelf.folder}: {error.strerror}"
            self._problems.report("saving checkpoints", message, blocking=False)
            self._write_at = time.monotonic() + RETRY_SECONDS
        else:
            self._problems.clear("saving checkpoints")
            self._unwritten, self.written_at = None, time.time()
            self._metrics.stage_seconds.labels("checkpoint").inc(time.monotonic() - started)

    def _share(self) -> None:
        self._outbox.pump()
        self._problems.update("sharing checkpoints", self._outbox.failure)
        if not self._outbox.outstanding:
            while self._unshared:
                partition, checkpoint = self._unshared.popitem()
                self._outbox.send(self.pool.records(checkpoint, partition))
