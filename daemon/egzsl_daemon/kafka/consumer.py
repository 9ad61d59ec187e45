"""The frames topic, read as a member of the consumer group."""

import contextlib
import logging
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
from egzsl_daemon.kafka.admin import TIMEOUT, TopicFacts, missing_grant
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.offsets import OffsetTracker
from egzsl_daemon.kafka.producer import Receipt
from egzsl_daemon.kafka.reader import position, take

log = logging.getLogger(__name__)

# A commit names its topic id, since one can land after the topic has been made again.
_COMMIT_PREFIX = "topic-id:"
_SETTINGS = {
    "enable.auto.commit": True,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.commit.interval.ms": 1_000,
    "partition.assignment.strategy": "cooperative-sticky",
}


class FrameConsumer:
    """Hands out frames, and commits an offset only once its output has been acknowledged."""

    def __init__(
        self, kafka: KafkaConfig, start_from: StartFrom, on_release: Callable[[set[int]], None]
    ) -> None:
        """`on_release` is told of partitions whose unanswered frames are no longer ours."""
        self.topic_id = ""
        self.partitions: set[int] = set()
        self.failure: str | None = None
        self.expired = 0
        """Frames that Kafka deleted before they were answered."""
        self._kafka = kafka
        self._topic = kafka.topics.frames.name
        self._skip_backlog = start_from == "latest"
        self._on_release = on_release
        self._consumer = kafka.cluster.consumer(kafka.group, _SETTINGS)
        self._offsets = OffsetTracker()
        self._facts: TopicFacts | None = None
        self._paused = self._must_rejoin = False

    def follow(self, facts: TopicFacts) -> None:
        """Join the group once the topic exists, and start over if it has been made again."""
        if facts is self._facts and not self._must_rejoin:
            return
        try:
            if not self.topic_id:
                if self._skip_backlog:
                    self._commit_ends(facts)
                self._subscribe()
            elif facts.id != self.topic_id or self._must_rejoin:
                self._rejoin(made_again=facts.id != self.topic_id)
            self.topic_id, self._facts = facts.id, facts
            self._offsets.note_ends(facts.ends)
        except KafkaException as error:
            self._note(error.args[0])

    def topic_is_missing(self) -> None:
        """A topic that appears later has no backlog: all of its frames are news."""
        self._skip_backlog = False

    def poll(self, limit: int, timeout: float) -> list[Message]:
        messages = []
        for message in take(self._consumer, limit, timeout):
            error = message.error()
            if error is not None and error.code() != KafkaError._PARTITION_EOF:
                self._note(error)
                continue
            partition, offset = position(message)
            if partition not in self.partitions:  # revoked during this very call
                continue
            if gap := self._offsets.read(partition, offset, at_end=error is not None):
                self._count_expired(partition, gap)
            if error is None:
                messages.append(message)
        if messages:
            self.failure = None
        return messages

    def set_paused(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            self._apply_pause(self.partitions)

    def answered(self, receipt: Receipt, next_offsets: dict[int, int]) -> None:
        self._offsets.answered(receipt, next_offsets)

    def store_acknowledged(self) -> None:
        if offsets := self._offsets.take_acknowledged():
            with contextlib.suppress(KafkaException):  # a partition has moved to another replica
                self._consumer.store_offsets(offsets=self._commits(self.topic_id, offsets))

    def lag(self) -> int:
        """Frames of our partitions that have no answer yet."""
        return sum(self._offsets.lag(p, self._fetched_bounds(p)[1]) for p in self.partitions)

    def close(self) -> None:
        """Commit and leave the group. This can hang while no broker answers."""
        self.store_acknowledged()
        self._consumer.close()

    def _subscribe(self) -> None:
        self._consumer.subscribe([self._topic], on_assign=self._assigned, on_revoke=self._revoked)

    def _rejoin(self, made_again: bool) -> None:
        """With a new consumer: the old one would ask for the old topic's leader epochs for ever."""
        self._release(set(self.partitions))
        with contextlib.suppress(KafkaException):
            self._consumer.close()
        if made_again:
            log.warning("The topic %s was made again; reading it from the start", self._topic)
            if lost := self._offsets.never_answered():
                self.expired += lost
                log.warning("%d frames of %s were deleted with it, unread", lost, self._topic)
        self._offsets, self._must_rejoin = OffsetTracker(), False
        self._consumer = self._kafka.cluster.consumer(self._kafka.group, _SETTINGS)
        self._subscribe()

    def _commit_ends(self, facts: TopicFacts) -> None:
        # Committing the end once, rather than auto.offset.reset=latest, means that frames are
        # never skipped again: not after a restart, nor in a partition that is added later.
        everywhere = [TopicPartition(self._topic, number) for number in range(facts.partitions)]
        if self._committed(facts.id, everywhere):
            return
        ends = {
            where.partition: self._consumer.get_watermark_offsets(where, TIMEOUT)[1]
            for where in everywhere
        }
        try:
            self._consumer.commit(offsets=self._commits(facts.id, ends), asynchronous=False)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_MEMBER_ID:  # else it has members
                raise

    def _commits(self, topic_id: str, offsets: dict[int, int]) -> list[TopicPartition]:
        metadata = _COMMIT_PREFIX + topic_id
        return [TopicPartition(self._topic, *at, metadata) for at in offsets.items()]

    def _committed(self, topic_id: str, partitions: list[TopicPartition]) -> dict[int, int]:
        """A commit that names no topic id, as an administrator's, is taken at its word."""
        offsets = {}
        for where in self._consumer.committed(partitions, TIMEOUT):
            if where.error is not None:
                raise KafkaException(where.error)
            if where.offset >= 0:
                named = where.metadata or ""
                stale = named.startswith(_COMMIT_PREFIX) and named != _COMMIT_PREFIX + topic_id
                offsets[where.partition] = 0 if stale else where.offset
        return offsets

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.failure = None
        if not partitions:
            return
        try:
            committed = self._committed(self.topic_id, partitions)
        except KafkaException as error:  # without them there is no telling where to start
            self._note(error.args[0])
            self._must_rejoin = True
            return
        starts = {p.partition: committed.get(p.partition, OFFSET_BEGINNING) for p in partitions}
        consumer.incremental_assign([TopicPartition(self._topic, *at) for at in starts.items()])
        for at in committed.items():
            self._offsets.start(*at)
        self.partitions |= starts.keys()
        self._apply_pause(set(starts))  # a pause would otherwise outlive the rebalance, or be lost
        log.info("Reading %s, partitions %s", self._topic, sorted(self.partitions))

    def _revoked(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._release({where.partition for where in partitions} & self.partitions)

    def _release(self, numbers: set[int]) -> None:
        self._on_release(numbers)
        self.store_acknowledged()
        self._offsets.release(numbers)
        self.partitions -= numbers

    def _apply_pause(self, numbers: set[int]) -> None:
        change = self._consumer.pause if self._paused else self._consumer.resume
        change([TopicPartition(self._topic, partition) for partition in numbers])

    def _fetched_bounds(self, partition: int) -> tuple[int, int]:
        with contextlib.suppress(KafkaException):
            where = TopicPartition(self._topic, partition)
            return self._consumer.get_watermark_offsets(where, cached=True)
        return 0, 0

    def _count_expired(self, partition: int, gap: range) -> None:
        # Transaction markers leave gaps too, but not ones that reach back before the log's start.
        lost = min(self._fetched_bounds(partition)[0], gap.stop) - gap.start
        if lost > 0:
            self.expired += lost
            log.warning("%d frames of %s/%d expired unread", lost, self._topic, partition)

    def _note(self, error: KafkaError) -> None:
        match error.code():
            case KafkaError.GROUP_AUTHORIZATION_FAILED:
                self.failure = missing_grant(("READ",), "group", self._kafka.group)
            case KafkaError.INCONSISTENT_GROUP_PROTOCOL | KafkaError.INVALID_SESSION_TIMEOUT:
                self.failure = f"cannot join the group {self._kafka.group}: {error.str()}"
            case _ if error.fatal():
                raise KafkaException(error)
            case _:  # librdkafka retries, and the topic monitor reports what lasts
                log.debug("Reading %s: %s", self._topic, error.str())
