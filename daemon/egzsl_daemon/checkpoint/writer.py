"""Writes checkpoints to disk and to the state topic, so that serving waits for neither."""

import contextlib
import queue
import time

from egzsl_daemon.checkpoint.changelog import CheckpointChangelog
from egzsl_daemon.checkpoint.format import Checkpoint
from egzsl_daemon.checkpoint.store import CheckpointStore
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.producer import ReliableProducer
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.monitoring.problems import Problems
from egzsl_daemon.worker import Worker

RETRY_SECONDS = 5.0


class CheckpointWriter(Worker):
    """When the disk or the broker falls behind, only the newest checkpoint waits for it."""

    saves_state = True

    def __init__(
        self,
        cluster: Cluster,
        store: CheckpointStore,
        changelog: CheckpointChangelog,
        problems: Problems,
        metrics: Metrics,
    ) -> None:
        super().__init__("checkpoint")
        self.store = store
        self.changelog = changelog
        self.written_at = max((id / 1000 for id in store.ids()), default=None)
        self._problems = problems
        self._metrics = metrics
        self._producer = ReliableProducer(cluster)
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
            self._producer.flush(2)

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
            self.store.add(self._unwritten)
        except OSError as error:
            message = f"cannot write a checkpoint in {self.store.folder}: {error.strerror}"
            self._problems.report("saving checkpoints", message, blocking=False)
            self._write_at = time.monotonic() + RETRY_SECONDS
        else:
            self._problems.clear("saving checkpoints")
            self._unwritten, self.written_at = None, time.time()
            self._metrics.stage_seconds.labels("checkpoint").inc(time.monotonic() - started)

    def _share(self) -> None:
        self._producer.pump()
        self._problems.update("sharing checkpoints", self._producer.failure)
        if not self._producer.outstanding:
            while self._unshared:
                partition, checkpoint = self._unshared.popitem()
                self._producer.send(self.changelog.records(checkpoint, partition))
