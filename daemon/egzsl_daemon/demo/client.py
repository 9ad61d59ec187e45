"""A daemon in this process, and a client that sends it frames and waits for the answers."""

import contextlib
import signal
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from egzsl_daemon.app.daemon import Daemon
from egzsl_daemon.clients.sender import Sender
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.reader import json_values
from egzsl_daemon.messages.outputs import Prediction
from egzsl_daemon.messages.record import Record

TIMEOUT_SECONDS = 120


@contextlib.contextmanager
def serving(daemon: Daemon) -> Iterator[None]:
    running = ThreadPoolExecutor().submit(daemon.serve, *daemon.load())
    running.add_done_callback(_interrupt_on_failure)
    try:
        yield
    finally:
        daemon.stopping.set()
        running.result()


def _interrupt_on_failure(running: Future[None]) -> None:
    if running.exception():  # the caller stops waiting, and `serving` raises it
        signal.raise_signal(signal.SIGINT)


class DemoClient:
    def __init__(self, kafka: KafkaConfig) -> None:
        self.sender = Sender(kafka.cluster, kafka.topics.frames)
        self.seconds: list[float] = []
        """How long each frame that was asked about took, Kafka to Kafka."""
        self._predictions = kafka.reader(kafka.topics.predictions)
        self._predictions.provide()

    def ask(self, frame: Record) -> Prediction:
        started = time.monotonic()
        self.sender.send(frame)
        (answer,) = self.answers(limit=1)
        self.seconds.append(time.monotonic() - started)
        return answer

    def answers(self, limit: int) -> list[Prediction]:
        """Waits for at least one."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if messages := self._predictions.poll(limit, 0.1):
                return list(json_values(messages, Prediction))
        raise UserError("the daemon did not answer a frame")
