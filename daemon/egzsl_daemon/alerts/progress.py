"""The events topic as one receiver's consumer group, whose offsets say what it has been sent.

A commit holds the next unread offset, and in its metadata the earlier events that are still owed
an alert. Reading starts well before it, so that states and cooldowns are known again. No disk is
needed, and several processes share the partitions like any group.
"""

import logging
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition, murmur2

from egzsl_daemon.alerts.matcher import Source, Standing
from egzsl_daemon.kafka.admin import (
    TIMEOUT,
    MissingGrantError,
    MissingTopicError,
    TopicAdmin,
    UnavailableError,
    missing_grant,
)
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.reader import REFRESH_SECONDS, position, take
from egzsl_daemon.kafka.topics import Topic

log = logging.getLogger(__name__)

BATCH = 2_000
READ_BACK = 50_000
MOST_OWED = 120
"""So many fit the 4 KiB that brokers allow. Past them a restart repeats alerts, and loses none."""
RECOMMIT_SECONDS = 10

_SETTINGS = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "partition.assignment.strategy": "range",
}


class _Note(msgspec.Struct, array_like=True):
    topic_id: str
    owed: list[tuple[int, int]] = []
    """An event's offset, and a checksum of the rule's name."""


class _Start(msgspec.Struct):
    offset: int
    owed: frozenset[tuple[int, int]] = frozenset()
    first: bool = False


class Progress:
    def __init__(self, kafka: KafkaConfig, group: str, on_assign: Callable[[], None]) -> None:
        """`on_assign` must forget all events, which will be read again."""
        self._kafka, self._group, self._on_assign = kafka, group, on_assign
        self._topic = Topic(kafka.topics.events.name, ("READ",))
        self._admin = TopicAdmin(kafka.cluster)
        self._consumer: Consumer | None = None
        self._topic_id, self._partitions = "", 1
        self._ends_at_start: dict[int, int] | None = None
        self._starts: dict[int, _Start] = {}
        self._next: dict[int, int] = {}
        self._behind: set[int] = set()
        self._committed: object = None
        self._refresh_at = self._recommit_at = 0.0

    @property
    def caught_up(self) -> bool:
        """It holds partitions, and has read their backlog."""
        return bool(self._starts) and not self._behind

    def holds(self, camera: str) -> bool:
        return murmur2(camera.encode(), self._partitions) in self._starts

    def poll(self, timeout: float) -> list[Message]:
        """Raises UnavailableError."""
        try:
            if self._consumer is None or time.monotonic() >= self._refresh_at:
                self._refresh()
            assert self._consumer is not None
            arrived = take(self._consumer, BATCH, timeout)
        except KafkaException as error:
            self.close()
            raise self._explained(error.args[0]) from error
        messages = []
        for message in arrived:
            (partition, offset), problem = position(message), message.error()
            if problem is None and partition in self._starts:
                self._next[partition] = offset + 1
                messages.append(message)
            elif problem is not None and problem.code() == KafkaError._PARTITION_EOF:
                self._next[partition] = offset
                self._behind.discard(partition)
            elif problem is not None and (problem.fatal() or problem.code() > 0):
                self.close()  # the rest are the client's own, and it tries again
                raise self._explained(problem)
        if len(arrived) == BATCH and messages and arrived[-1] is messages[-1]:
            self._behind.add(position(messages[-1])[0])
        return messages

    def standing(self, source: Source, rule: str) -> Standing:
        start = self._starts[source.partition]
        if source.offset >= start.offset or (source.offset, _checksum(rule)) in start.owed:
            return "owed"
        return "earlier" if start.first else "handled"

    def commit(self, owed: Iterable[tuple[Source, str]]) -> None:
        """All that has been read is dealt with, but for `owed`. It does not wait."""
        if self._consumer is None or not self.caught_up:
            return
        debts = sorted({(s.partition, s.offset, _checksum(rule)) for s, rule in owed})
        commits = []
        for partition in self._starts:
            own = [debt[1:] for debt in debts if debt[0] == partition]
            offset = own[MOST_OWED][0] if len(own) > MOST_OWED else self._next[partition]
            note = msgspec.json.encode(_Note(self._topic_id, own[:MOST_OWED])).decode()
            commits.append((self._topic.name, partition, offset, note))
        if commits != self._committed or time.monotonic() >= self._recommit_at:
            with suppress(KafkaException):  # like one that fails later, it is soon made again
                self._consumer.commit(offsets=[TopicPartition(*each) for each in commits])
            self._committed, self._recommit_at = commits, time.monotonic() + RECOMMIT_SECONDS

    def close(self) -> None:
        """Waits for the last commit, and leaves the group. The next poll joins it again."""
        consumer, self._consumer, self._starts = self._consumer, None, {}
        if consumer is not None:
            with suppress(KafkaException):
                consumer.close()

    def _refresh(self) -> None:
        try:
            facts = self._admin.describe(self._topic)
        except MissingTopicError:
            self._ends_at_start = {}  # all that it comes to hold is news
            raise
        if facts.lacking(self._topic.rights):
            raise self._explained(KafkaError(KafkaError.TOPIC_AUTHORIZATION_FAILED))
        if self._topic_id not in ("", facts.id):
            self._ends_at_start = {}
            self.close()
        self._topic_id, self._partitions = facts.id, facts.partitions
        if self._consumer is None:
            self._consumer = consumer = self._kafka.cluster.consumer(self._group, _SETTINGS)
            if self._ends_at_start is None:
                ends = {p: self._bounds(consumer, p)[1] for p in range(facts.partitions)}
                self._ends_at_start = ends
            consumer.subscribe(
                [self._topic.name], on_assign=self._assigned, on_revoke=self._revoked
            )
        self._refresh_at = time.monotonic() + REFRESH_SECONDS

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        commits = consumer.committed(partitions, TIMEOUT) if partitions else []
        self._starts = {commit.partition: self._start(commit) for commit in commits}
        self._behind, self._committed = set(self._starts), None
        for where in partitions:
            start = self._starts[where.partition]
            oldest, _ = self._bounds(consumer, where.partition)
            needed = min([start.offset, *(offset for offset, _ in start.owed)])
            if needed < oldest and not start.first:
                log.warning("Events of %s expired before %s read them", where.topic, self._group)
            where.offset = max(oldest, needed - READ_BACK)
        consumer.assign(partitions)
        self._on_assign()

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._starts = {}

    def _start(self, commit: TopicPartition) -> _Start:
        if commit.error is not None:
            raise KafkaException(commit.error)
        if commit.offset < 0:
            return _Start((self._ends_at_start or {}).get(commit.partition, 0), first=True)
        try:
            note = msgspec.json.decode(commit.metadata or "", type=_Note)
        except msgspec.DecodeError:  # an administrator's reset
            return _Start(commit.offset)
        same = note.topic_id == self._topic_id
        return _Start(commit.offset, frozenset(note.owed)) if same else _Start(0, first=True)

    def _bounds(self, consumer: Consumer, partition: int) -> tuple[int, int]:
        return consumer.get_watermark_offsets(TopicPartition(self._topic.name, partition), TIMEOUT)

    def _explained(self, error: KafkaError) -> UnavailableError:
        if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            return MissingGrantError(missing_grant(("READ",), "group", self._group))
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return MissingGrantError(missing_grant(("READ",), "topic", self._topic.name))
        return UnavailableError(f"cannot read {self._topic.name}: {error.str()}")


def _checksum(rule: str) -> int:
    return zlib.crc32(rule.encode())
