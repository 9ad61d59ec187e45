"""The frames topic, read as a member of the consumer group."""

import contextlib
import logging
from collections import deque
from collections.abc import Callable

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from egzsl_daemon.choices import StartFrom
from egzsl_daemon.kafka.catalog import TIMEOUT, TopicFacts, missing_grant
from egzsl_daemon.kafka.outbox import Receipt
from egzsl_daemon.kafka.reader import position, take
from egzsl_daemon.kafka.site import Site

log = logging.getLogger(__name__)


class Feed:
    """Hands out frames, and commits an offset only once its output has been acknowledged."""

    def __init__(
        self,
        site: Site,
        start_from: StartFrom,
        on_release: Callable[[set[int]], None],
    ) -> None:
        """`on_release` is told of partitions whose unanswered frames are no longer ours."""
        self.topic_id = ""
        self.partitions: set[int] = set()
        self.failure: str | None = None
        self.expired = 0
        self._topic = site.topics.frames.name
        self._group = site.group
        self._skip_backlog = start_from == "latest"
        self._on_release = on_release
        self._consumer = site.cluster.consumer(
            site.group,
            {
                "enable.auto.commit": True,
                "enable.auto.offset.store": False,
                "auto.commit.interval.ms": 1_000,
                "partition.assignment.strategy": "cooperative-sticky",
            },
        )
        self._unacknowledged: deque[tuple[Receipt, dict[int, int]]] = deque()
        self._expected: dict[int, int] = {}
        self._answered: dict[int, int] = {}
        self._paused = False

    def follow(self, facts: TopicFacts) -> None:
        """Join the group once the topic exists, and start over if it has been made again."""
        if facts.id == self.topic_id:
            return
        try:
            if self.topic_id:
                log.warning("The topic %s was made again; reading it from the start", self._topic)
                self._rewind()
            else:
                self._join(facts.partitions)
            self.topic_id = facts.id
        except KafkaException as error:
            self._note(error.args[0])

    def topic_is_missing(self) -> None:
        """A topic that appears later has no backlog: all of its frames are news."""
        self._skip_backlog = False

    def poll(self, limit: int, timeout: float) -> list[Message]:
        messages = []
        for message in take(self._consumer, limit, timeout):
            if (error := message.error()) is not None:
                self._note(error)
                continue
            partition, offset = position(message)
            if partition not in self.partitions:  # revoked during this very call
                continue
            if offset > self._expected.get(partition, offset):
                self._count_expired(partition, offset)
            self._expected[partition] = offset + 1
            self._answered.setdefault(partition, offset)
            messages.append(message)
        if messages:
            self.failure = None
        return messages

    def set_paused(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            self._apply_pause(self.partitions)

    def answered(self, receipt: Receipt, next_offsets: dict[int, int]) -> None:
        self._unacknowledged.append((receipt, next_offsets))
        self._answered |= next_offsets

    def store_acknowledged(self) -> None:
        offsets: dict[int, int] = {}
        while self._unacknowledged and not self._unacknowledged[0][0].outstanding:
            offsets |= self._unacknowledged.popleft()[1]
        if offsets:
            with contextlib.suppress(KafkaException):  # a partition has moved to another replica
                self._consumer.store_offsets(
                    offsets=[TopicPartition(self._topic, *at) for at in offsets.items()]
                )

    def lag(self) -> int:
        """Frames of our partitions that have no answer yet, as of the last fetch."""
        waiting = 0
        for partition, offset in self._answered.items():
            where = TopicPartition(self._topic, partition)
            with contextlib.suppress(KafkaException):
                if offset == self._expected.get(partition):  # only transaction markers lie between
                    offset = max(offset, self._consumer.position([where])[0].offset)
                waiting += max(
                    0, self._consumer.get_watermark_offsets(where, cached=True)[1] - offset
                )
        return waiting

    def close(self) -> None:
        """Commit and leave the group. This can hang while no broker answers."""
        self.store_acknowledged()
        self._consumer.close()

    def _join(self, partition_count: int) -> None:
        everywhere = [TopicPartition(self._topic, number) for number in range(partition_count)]
        if self._skip_backlog and not self._committed(everywhere):
            # Committing the end once, rather than auto.offset.reset=latest, means that frames are
            # never skipped again: not after a restart, nor in a partition that is added later.
            for where in everywhere:
                where.offset = self._consumer.get_watermark_offsets(where, TIMEOUT)[1]
            try:
                self._consumer.commit(offsets=everywhere, asynchronous=False)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_MEMBER_ID:  # else it has members
                    raise
        self._consumer.subscribe([self._topic], on_assign=self._assigned, on_revoke=self._revoked)

    def _committed(self, partitions: list[TopicPartition]) -> dict[int, int]:
        answers = self._consumer.committed(partitions, TIMEOUT)
        return {where.partition: where.offset for where in answers if where.offset >= 0}

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.failure = None
        numbers = {where.partition for where in partitions}
        if not numbers:
            return
        with contextlib.suppress(KafkaException):  # only the count of expired frames needs these
            committed = self._committed(partitions)
            self._expected |= committed
            self._answered |= committed
        consumer.incremental_assign(partitions)
        self.partitions |= numbers
        self._apply_pause(numbers)  # a pause would otherwise outlive the rebalance, or be lost
        log.info("Reading %s, partitions %s", self._topic, sorted(self.partitions))

    def _revoked(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        numbers = {where.partition for where in partitions}
        self._release(numbers)
        self.partitions -= numbers

    def _release(self, numbers: set[int]) -> None:
        self._on_release(numbers)
        self.store_acknowledged()
        for offsets in (self._expected, self._answered, *(o for _, o in self._unacknowledged)):
            for partition in numbers:
                offsets.pop(partition, None)

    def _rewind(self) -> None:
        self._unacknowledged.clear()  # those offsets mean nothing in the new topic
        self._release(self.partitions)
        for partition in self.partitions:
            self._consumer.seek(TopicPartition(self._topic, partition, OFFSET_BEGINNING))

    def _apply_pause(self, numbers: set[int]) -> None:
        change = self._consumer.pause if self._paused else self._consumer.resume
        change([TopicPartition(self._topic, partition) for partition in numbers])

    def _count_expired(self, partition: int, offset: int) -> None:
        # Transaction markers leave gaps too, but not ones that reach back before the log's start.
        where = TopicPartition(self._topic, partition)
        first = self._consumer.get_watermark_offsets(where, cached=True)[0]  # from the last fetch
        lost = min(first, offset) - self._expected[partition]
        if lost > 0:
            self.expired += lost
            log.warning("%d frames of %s/%d expired unread", lost, self._topic, partition)

    def _note(self, error: KafkaError) -> None:
        match error.code():
            case KafkaError.GROUP_AUTHORIZATION_FAILED:
                self.failure = missing_grant(("READ",), "group", self._group)
            case KafkaError.INCONSISTENT_GROUP_PROTOCOL | KafkaError.INVALID_SESSION_TIMEOUT:
                self.failure = f"cannot join the group {self._group}: {error.str()}"
            case _ if error.fatal():
                raise KafkaException(error)
            case _:  # librdkafka retries, and the topic watch reports what lasts
                log.debug("Reading %s: %s", self._topic, error.str())
