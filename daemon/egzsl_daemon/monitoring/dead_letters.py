"""Dead letters: one for every bad message, and a log line for only a few."""

import logging
import math
import time

from egzsl_daemon.kafka.topics import Topic, Topics
from egzsl_daemon.messages.record import Record
from egzsl_daemon.monitoring.metrics import Metrics

log = logging.getLogger(__name__)

LOG_EVERY_SECONDS = 30
COPY_BYTES = 900_000  # a larger copy might not fit the dead-letter topic
EXCERPT_BYTES = 1_000
ERROR_LENGTH = 2_000
NO_POSITION = -1


class DeadLetters:
    def __init__(self, topics: Topics, source: Topic, metrics: Metrics) -> None:
        self._destination = topics.dead.name
        self._source = source.name
        self._count = metrics.dead_letters.labels("frames" if source is topics.frames else "labels")
        self._logged_at = -math.inf
        self._unlogged = 0

    def record(self, partition: int, offset: int, error: str, copy: bytes | None = None) -> Record:
        copy = copy if copy and len(copy) <= COPY_BYTES else b""
        return self._letter(self._source, partition, offset, error, copy)

    def instead_of(self, record: Record, why: str) -> Record:
        """What to send for a record that its topic will never take, so that serving goes on."""
        if record.topic != self._destination:
            start = (record.value or b"")[:EXCERPT_BYTES]  # enough to tell which frame it answers
            return self._letter(record.topic, NO_POSITION, NO_POSITION, why, start)
        self._log((record.key or b"").decode(), f"its copy is left out: {why}")
        return record._replace(value=b"")

    def _letter(self, topic: str, partition: int, offset: int, error: str, value: bytes) -> Record:
        place, error = f"{topic}/{partition}/{offset}", error[:ERROR_LENGTH]
        self._count.inc()
        self._log(place, error)
        facts = {"error": error, "topic": topic, "partition": partition, "offset": offset}
        return Record(
            self._destination,
            key=place.encode(),
            value=value,
            headers=[(k, str(fact).encode(errors="backslashreplace")) for k, fact in facts.items()],
        )

    def _log(self, place: str, error: str) -> None:
        if time.monotonic() - self._logged_at < LOG_EVERY_SECONDS:
            self._unlogged += 1
            return
        more = f" ({self._unlogged:,} more since the last such line)" if self._unlogged else ""
        log.warning("Dead letter for %s: %s%s", place, error, more)
        self._logged_at, self._unlogged = time.monotonic(), 0
