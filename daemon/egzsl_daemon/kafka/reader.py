"""Reads every partition of one topic, outside any consumer group."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import msgspec
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from egzsl_daemon.kafka.admin import (
    TIMEOUT,
    MissingGrantError,
    TopicAdmin,
    TopicFacts,
    UnavailableError,
    missing_grant,
)
from egzsl_daemon.kafka.cluster import Cluster, reason
from egzsl_daemon.kafka.topics import Topic

REFRESH_SECONDS = 2.0

StartOffset = Callable[[str, int], int]
"""Where to begin, given the topic's id and a partition."""


def from_beginning(topic_id: str, partition: int) -> int:
    return OFFSET_BEGINNING


def take(consumer: Consumer, limit: int, timeout: float) -> list[Message]:
    """Wait for one message, then add what has come with it. `consume` would wait for all."""
    first = consumer.poll(timeout)
    if first is None:
        return []
    return [first, *consumer.consume(limit - 1, 0)] if limit > 1 else [first]


def position(message: Message) -> tuple[int, int]:
    return message.partition() or 0, message.offset() or 0


def timestamp(message: Message) -> int:
    """A message's time in milliseconds, or now if it has none."""
    return message.timestamp()[1] if message.timestamp()[1] > 0 else int(time.time() * 1000)


def json_values[Value](messages: list[Message], shape: type[Value]) -> Iterator[Value]:
    """Records of another shape are someone else's, and are left out."""

    for message in messages:
        try:
            value = msgspec.json.decode(message.value() or b"", type=shape)
        except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
            continue
        yield value


class TopicReader:
    """Follows a topic that may be missing, made again or given more partitions."""

    def __init__(
        self, cluster: Cluster, topic: Topic, group: str, start: StartOffset = from_beginning
    ) -> None:
        self.facts: TopicFacts | None = None
        self._topic = Topic(topic.name, ("READ",))
        self._start = start
        self._topic_admin = TopicAdmin(cluster)
        # librdkafka insists on a group. This consumer neither joins it nor commits to it.
        self._new_consumer = partial(
            cluster.consumer, group, {"enable.auto.commit": False, "enable.partition.eof": True}
        )
        self._consumer = self._new_consumer()
        self._denied = False
        self._next: dict[int, int] = {}
        self._reached_end: set[int] = set()
        self._ends: dict[int, int] = {}
        self._held: list[Message] = []
        self._refresh_at = 0.0

    @property
    def caught_up(self) -> bool:
        """Whether all that the topic held when reading began has been returned."""
        return self.facts is not None and len(self._reached_end) == self.facts.partitions

    @property
    def next_offsets(self) -> dict[int, int]:
        """For each partition where it is known, the offset up to which all has been returned.

        At a partition's end this passes transaction markers and aborted records too.
        """
        return {partition: offset for partition, offset in self._next.items() if offset >= 0}

    def poll(self, limit: int, timeout: float) -> list[Message]:
        """The next messages, all of the topic that `facts` describes. Raises UnavailableError."""
        if self.facts is not None and not self._held:
            self._held = take(self._consumer, limit, timeout)
        # Messages do not say which life of a topic they are from, so ask before trusting them.
        if self.facts is None or self._held or self._denied or time.monotonic() >= self._refresh_at:
            self.refresh()
        arrived, self._held = self._held, []
        messages = []
        for message in arrived:
            partition, offset = position(message)
            error = message.error()
            if error is None:
                self._next[partition] = offset + 1
                messages.append(message)
                if offset + 1 == self._ends.get(partition):
                    self._reached_end.add(partition)
            elif error.code() == KafkaError._PARTITION_EOF:
                self._next[partition] = offset
                if offset >= self._ends.get(partition, 0):
                    self._reached_end.add(partition)
            elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                self._denied = True  # on a cluster that does not tell a client its rights
        if self._denied and not messages:
            raise self._missing_grant()
        return messages

    def refresh(self) -> TopicFacts:
        """Ask the cluster about the topic, and follow any change."""
        return self._follow(self._describe())

    def provide(self) -> None:
        """Create the topic if it is missing."""
        self._topic_admin.provide(self._topic)

    def bounds(self, partition: int, *, cached: bool = False) -> tuple[int, int]:
        """The first offset that a partition still holds, and the next that it will give out.

        `cached` answers from the last fetch, without waiting for the broker.
        """
        try:
            where = TopicPartition(self._topic.name, partition)
            return self._consumer.get_watermark_offsets(where, TIMEOUT, cached)
        except KafkaException as error:
            raise UnavailableError(f"cannot read {self._topic.name}: {reason(error)}") from error

    def skip_to_end(self) -> None:
        """Return only what is written from now on."""
        self._start = lambda _, partition: self.bounds(partition)[1]
        self.refresh()
        self._start = from_beginning

    def aim_at_end(self) -> None:
        """Be caught up at what is now the end, without waiting for an empty fetch."""
        # A new reader asks before it fetches, since the question would queue behind the fetch.
        facts = self.refresh() if self.facts else self._describe()
        ends = {partition: self.bounds(partition)[1] for partition in range(facts.partitions)}
        self._follow(facts)
        self._ends = ends
        self._reached_end = {p for p, end in ends.items() if max(self._next[p], 0) >= end}

    def drain(self) -> Iterator[Message]:
        """All that has been written up to now."""
        self.aim_at_end()
        while not self.caught_up:
            yield from self.poll(500, 0.1)

    def close(self) -> None:
        self._consumer.close()

    def _describe(self) -> TopicFacts:
        facts = self._topic_admin.describe(self._topic)
        if facts.lacking(self._topic.rights):
            raise self._missing_grant()
        return facts

    def _follow(self, facts: TopicFacts) -> TopicFacts:
        known = self.facts
        self._refresh_at = time.monotonic() + REFRESH_SECONDS
        kept = self._next if known and known.id == facts.id else {}
        if known and (self._denied or not kept):
            # A consumer would ask for the old topic's leader epochs for ever, and tells of a
            # denial only once.
            self._consumer.close()
            self._consumer = self._new_consumer()
        if self._denied or len(kept) != facts.partitions:
            numbers = range(facts.partitions)
            self._next = {p: kept[p] if p in kept else self._start(facts.id, p) for p in numbers}
            starts = [TopicPartition(self._topic.name, *at) for at in self._next.items()]
            self._consumer.assign(starts)
            self._held, self._reached_end, self._ends, self._denied = [], set(), {}, False
        self.facts = facts
        return facts

    def _missing_grant(self) -> MissingGrantError:
        return MissingGrantError(missing_grant(self._topic.rights, "topic", self._topic.name))
