"""Dead letters: one for every bad message, and a log line for only a few."""

import logging
import math
import time

from egzsl_daemon.kafka.outbox import Record
from egzsl_daemon.kafka.topics import Topic, Topics
from egzsl_daemon.monitoring.metrics import Metrics

log = logging.getLogger(__name__)

LOG_EVERY_SECONDS = 30
COPY_BYTES = 900_000  # a larger copy might not fit the dead-letter topic


class DeadLetters:
    def __init__(self, topics: Topics, source: Topic, metrics: Metrics) -> None:
        self._destination = topics.dead.name
        self._source = source.name
        self._count = metrics.dead_letters.labels("frames" if source is topics.frames else "labels")
        self._logged_at = -math.inf
        self._unlogged = 0

    def record(self, partition: int, offset: int, error: str, copy: bytes | None = None) -> Record:
        place = f"{self._source}/{partition}/{offset}"
        self._count.inc()
        self._log(place, error)
        facts = {"error": error, "topic": self._source, "partition": partition, "offset": offset}
        return Record(
            self._destination,
            key=place.encode(),
            value=copy if copy and len(copy) <= COPY_BYTES else b"",
            headers=[(k, str(fact).encode(errors="backslashreplace")) for k, fact in facts.items()],
        )

    def _log(self, place: str, error: str) -> None:
        if time.monotonic() - self._logged_at < LOG_EVERY_SECONDS:
            self._unlogged += 1
            return
        more = f" ({self._unlogged:,} more since the last such line)" if self._unlogged else ""
        log.warning("Dead letter for %s: %s%s", place, error, more)
        self._logged_at, self._unlogged = time.monotonic(), 0
