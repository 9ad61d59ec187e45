"""A producer that never gives a message up, and says when a group of them has been stored."""

import time
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message

from egzsl_daemon.kafka.cluster import Cluster

ANY_PARTITION = -1
RETRY_SECONDS = 1.0
FULL_AT = 20_000


class Record(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, str | bytes | None]] | None = None
    partition: int = ANY_PARTITION
    timestamp: int = 0
    """In milliseconds; 0 means now."""


class Receipt:
    """Counts the records of one `send` that the broker has yet to acknowledge."""

    __slots__ = ("last_offset", "outstanding")

    def __init__(self) -> None:
        self.outstanding = 0
        self.last_offset = -1


class Outbox:
    """For use by one thread, which calls `pump` often and sends no more while `full`."""

    def __init__(self, cluster: Cluster) -> None:
        self.outstanding = 0
        self.failure: str | None = None
        """Why records are waiting to be sent again; None once they have all gone through."""
        self._cluster = cluster
        self._producer = cluster.producer()
        self._waiting: deque[tuple[Record, Receipt]] = deque()
        self._retry_at = 0.0
        self._broken = False

    @property
    def full(self) -> bool:
        return self.outstanding >= FULL_AT or bool(self._waiting)

    def send(self, records: Iterable[Record]) -> Receipt:
        receipt = Receipt()
        for record in records:
            receipt.outstanding += 1
            self.outstanding += 1
            if self._waiting or not self._produce(record, receipt):
                self._waiting.append((record, receipt))
        return receipt

    def pump(self, timeout: float = 0) -> None:
        """Collect acknowledgements, and send again what was refused."""
        try:
            self._producer.poll(timeout)
            if self._broken:
                self._replace_producer()
        except KafkaException:  # a fatal error, which only a new producer gets past
            self._broken = True
        if time.monotonic() >= self._retry_at:
            while self._waiting and self._produce(*self._waiting[0]):
                self._waiting.popleft()
        if not self.outstanding:
            self.failure = None

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while self.outstanding and time.monotonic() < deadline:
            self.pump(0.01)
        return not self.outstanding

    def _produce(self, record: Record, receipt: Receipt) -> bool:
        topic, key, value, headers, partition, timestamp = record
        on_delivery = partial(self._delivered, record, receipt)
        try:
            self._producer.produce(
                topic, value, key, partition, on_delivery, timestamp=timestamp, headers=headers
            )
        except BufferError:
            return False
        except KafkaException as error:
            self._refused(record, error.args[0])
            return False
        return True

    def _delivered(
        self, record: Record, receipt: Receipt, error: KafkaError | None, message: Message
    ) -> None:
        if error is None:
            receipt.outstanding -= 1
            receipt.last_offset = message.offset() or 0
            self.outstanding -= 1
        else:
            self._refused(record, error)
            self._waiting.append((record, receipt))

    def _refused(self, record: Record, error: KafkaError) -> None:
        self.failure = f"cannot write to the topic {record.topic}: {error.str()}"
        if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
            self.failure += (
                f" ({len(record.value or b''):,} bytes; the limits are the client's "
                "message.max.bytes and the topic's max.message.bytes)"
            )
        self._broken |= error.code() == KafkaError._FATAL
        self._retry_at = time.monotonic() + RETRY_SECONDS

    def _replace_producer(self) -> None:
        self._producer.purge()
        self._producer.poll(0)  # the purged records come back as refused
        self._producer = self._cluster.producer()
        self._broken = False
