"""Asks the brokers where the frames topic ends, which also shows that they answer."""

from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from egzsl_daemon.kafka.admin import TIMEOUT
from egzsl_daemon.kafka.config import KafkaConfig


class EndOffsets:
    def __init__(self, kafka: KafkaConfig) -> None:
        self._admin = kafka.cluster.admin()
        self._topic = kafka.topics.frames.name
        self._asked: dict[TopicPartition, Future[Any]] = {}

    def fetch_all(self) -> dict[int, int]:
        """Each partition's end, short of any open transaction. It waits for those that answer."""
        try:
            topic = self._admin.list_topics(self._topic, TIMEOUT).topics[self._topic]
        except KafkaException:
            return {}
        self._ask(topic.partitions)
        return self._collect()

    def poll(self, partitions: set[int]) -> dict[int, int]:
        """The answers since the last call, by partition. It asks again, and never waits."""
        if not all(answer.done() for answer in self._asked.values()):
            return {}
        ends = self._collect()
        self._ask(partitions)
        return ends

    def _ask(self, partitions: Iterable[int]) -> None:
        self._admin.poll(0)  # or its log lines would pile up
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        if request := {TopicPartition(self._topic, p): latest for p in partitions}:
            self._asked = self._admin.list_offsets(
                request, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=TIMEOUT
            )

    def _collect(self) -> dict[int, int]:
        asked, self._asked = self._asked, {}
        return {
            where.partition: answer.result().offset
            for where, answer in asked.items()
            if answer.exception() is None
        }
