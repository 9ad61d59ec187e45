"""A producer that loses no record, and says when a group of them has been stored."""

import heapq
import itertools
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message

from egzsl_daemon.kafka.cluster import BATCH_BYTES, Cluster
from egzsl_daemon.messages.record import Record

RETRY_SECONDS = 1.0
FULL_AT = 20_000

_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


@dataclass(eq=False, slots=True)
class Receipt:
    """Counts the records of one `send` that the broker has yet to acknowledge."""

    outstanding: int = 0
    last_offset: int = -1


@dataclass(order=True, slots=True)
class _Pending:
    number: int
    record: Record = field(compare=False)
    receipt: Receipt = field(compare=False)
    alone: bool = field(default=False, compare=False)
    """Its batch was refused, so it goes by itself, which shows whether it is at fault."""


class ReliableProducer:
    """For use by one thread, which calls `pump` often and sends no more while `full`."""

    def __init__(self, cluster: Cluster) -> None:
        self.outstanding = 0
        self.failure: str | None = None
        """Why records are waiting to be sent again; None once they have all gone through."""
        self.on_unfit: Callable[[Record, str], Record | None] | None = None
        """Is given a record that its topic refuses for its own sake, and the reason. It reports the
        loss, and returns what to send instead, if anything. Without it, such a record waits."""
        self._cluster = cluster
        self._producer = cluster.producer()
        self._numbers = itertools.count()
        self._waiting: list[_Pending] = []  # a heap, so that retries keep the order of sending
        self._sent_alone = False
        self._topic_ids: dict[str, str | None] = {}
        self._retry_at = 0.0
        self._broken = False

    @property
    def full(self) -> bool:
        return self.outstanding >= FULL_AT or bool(self._waiting) or self._sent_alone

    def send(self, records: Iterable[Record]) -> Receipt:
        receipt = Receipt()
        for record in records:
            receipt.outstanding += 1
            self.outstanding += 1
            pending = _Pending(next(self._numbers), record, receipt)
            if self._waiting or self._sent_alone:
                heapq.heappush(self._waiting, pending)
            else:
                self._produce(pending)
        return receipt

    def pump(self, timeout: float = 0) -> None:
        """Collect acknowledgements, and send again what was refused."""
        try:
            self._producer.poll(timeout)
            if self._broken or self._topic_was_made_again():
                self._replace_producer()
        except KafkaException:  # a fatal error, which only a new producer gets past
            self._broken = True
        while self._waiting and self._may_retry() and self._produce(heapq.heappop(self._waiting)):
            pass
        if not self.outstanding:
            self.failure = None

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while self.outstanding and time.monotonic() < deadline:
            self.pump(0.01)
        return not self.outstanding

    def _may_retry(self) -> bool:
        in_flight = self.outstanding > len(self._waiting)
        if self._broken or (in_flight and (self._sent_alone or self._waiting[0].alone)):
            return False
        return time.monotonic() >= self._retry_at

    def _produce(self, pending: _Pending) -> bool:
        topic, key, value, headers, partition, timestamp = pending.record
        if topic not in self._topic_ids:
            self._topic_ids[topic] = self._cluster.topic_ids.get(topic)
        on_delivery = partial(self._delivered, pending)
        try:
            self._producer.produce(
                topic, value, key, partition, on_delivery, timestamp=timestamp, headers=headers
            )
        except BufferError:
            heapq.heappush(self._waiting, pending)
            return False
        except KafkaException as error:
            self._refused(pending, error.args[0], by_itself=True)
            return False
        self._sent_alone = pending.alone
        return True

    def _delivered(self, pending: _Pending, error: KafkaError | None, message: Message) -> None:
        self._sent_alone = False
        if error is None:
            pending.receipt.last_offset = message.offset() or 0
            self._settle(pending)
        else:
            self._refused(pending, error, by_itself=pending.alone)

    def _settle(self, pending: _Pending) -> None:
        pending.receipt.outstanding -= 1
        self.outstanding -= 1

    def _refused(self, pending: _Pending, error: KafkaError, by_itself: bool) -> None:
        record, code = pending.record, error.code()
        why = f"cannot write to the topic {record.topic}: {error.str()}"
        if code in _TOO_LARGE:
            why += (
                f" ({record.size:,} bytes; the limits are the client's message.max.bytes "
                "and the topic's max.message.bytes)"
            )
        if not by_itself and code in (*_TOO_LARGE, KafkaError.INVALID_RECORD):
            pending.alone = True
        elif self.on_unfit and _is_unfit(record, code):
            if (substitute := self.on_unfit(record, why)) is None:
                self._settle(pending)
                return
            pending.record = substitute
        elif code not in (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT):
            self.failure = why
            self._broken |= code == KafkaError._FATAL
            self._retry_at = time.monotonic() + RETRY_SECONDS
        heapq.heappush(self._waiting, pending)

    def _topic_was_made_again(self) -> bool:
        """The producer would hold on to the old topic's leader epochs, and ignore the new ones."""
        for topic, known in self._topic_ids.items():
            current = self._topic_ids[topic] = self._cluster.topic_ids.get(topic)
            if known not in (None, current):
                self._broken = True
                self._producer.flush(RETRY_SECONDS)  # what is purged in flight may be stored twice
        return self._broken

    def _replace_producer(self) -> None:
        self._producer.purge()
        self._producer.poll(0)  # the purged records come back as refused
        if self.outstanding == len(self._waiting):
            self._producer = self._cluster.producer()
            self._topic_ids.clear()
            self._broken = False


def _is_unfit(record: Record, code: int) -> bool:
    """Whether the fault is the record's. A topic that refuses ordinary ones has to be mended."""
    if code in _TOO_LARGE:
        return record.size > BATCH_BYTES
    return code == KafkaError.INVALID_RECORD and record.key is None  # the topic is compacted
