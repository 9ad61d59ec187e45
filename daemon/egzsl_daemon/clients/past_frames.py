"""Reads a frame back from its topic, for as long as the topic holds it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from egzsl_daemon.clients.events import FrameRef
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.kafka.admin import (
    TIMEOUT,
    MissingGrantError,
    MissingTopicError,
    TopicAdmin,
    UnavailableError,
    missing_grant,
)
from egzsl_daemon.kafka.cluster import reason
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.reader import position
from egzsl_daemon.messages.frames import parse_frame
from egzsl_daemon.messages.payload import Space

SEARCHED_MILLISECONDS = 60_000

_NO_EMBEDDINGS = Space("", 0)
_PROPERTIES = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "queued.min.messages": 1,  # what follows the frame is seldom wanted
    "fetch.wait.max.ms": 10,
}
_NOT_THERE = (KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET)


class PastFrames:
    """Any thread may use it. Raises UnavailableError while the topic cannot be read."""

    def __init__(self, kafka: KafkaConfig) -> None:
        self._topic = kafka.topics.frames
        self._admin = TopicAdmin(kafka.cluster)
        self._new_consumer = partial(kafka.cluster.consumer, kafka.group, _PROPERTIES)
        self._lock = threading.Lock()
        self._consumer: Consumer | None = None
        self._topic_id = ""

    def picture(self, frame: FrameRef) -> bytes | None:
        """The image file as it was sent. None if it has expired, or was an embedding."""
        with self._reading(frame.partition) as consumer:
            if consumer is None:
                return None
            message = next(self._from(consumer, frame.partition, frame.offset), None)
        if message is None or message.offset() != frame.offset:
            return None
        # A topic that was made again has other frames at the same offsets.
        if 0 < message.timestamp()[1] != frame.timestamp:
            return None
        return _picture(message, frame.camera)

    def find(self, camera: str, partition: int, since: int) -> FrameRef | None:
        """A camera's first picture from a time on, if it came within a minute."""
        with self._reading(partition) as consumer:
            if consumer is None:
                return None
            where = TopicPartition(self._topic.name, partition, max(since, 0))
            (found,) = consumer.offsets_for_times([where], TIMEOUT)
            for message in self._from(consumer, partition, found.offset):
                taken = message.timestamp()[1]
                if taken > since + SEARCHED_MILLISECONDS:
                    break
                if taken >= since and _picture(message, camera):
                    return FrameRef(camera, *position(message), taken)
        return None

    @contextmanager
    def _reading(self, partition: int) -> Iterator[Consumer | None]:
        """None if there is no such partition."""
        with self._lock:
            try:
                facts = self._admin.describe(self._topic)
            except MissingTopicError:
                facts = None
            if facts is None or not 0 <= partition < facts.partitions:
                yield None
                return
            if facts.lacking(self._topic.rights):
                raise MissingGrantError(
                    missing_grant(self._topic.rights, "topic", self._topic.name)
                )
            if self._consumer is None or facts.id != self._topic_id:
                # A consumer would ask for a deleted topic's leader epochs for ever.
                if self._consumer is not None:
                    self._consumer.close()
                self._consumer, self._topic_id = self._new_consumer(), facts.id
            try:
                yield self._consumer
            except KafkaException as error:
                self._topic_id = ""
                raise UnavailableError(f"cannot read a frame: {reason(error)}") from error
            finally:
                self._consumer.unassign()

    def _from(self, consumer: Consumer, partition: int, offset: int) -> Iterator[Message]:
        consumer.assign([TopicPartition(self._topic.name, partition, offset)])
        while (message := consumer.poll(TIMEOUT)) is not None and message.error() is None:
            yield message
        error = KafkaError(KafkaError._TIMED_OUT) if message is None else message.error()
        if error is not None and error.code() not in _NOT_THERE:
            raise KafkaException(error)


def _picture(message: Message, camera: str) -> bytes | None:
    with suppress(BadInputError):
        frame = parse_frame(message, _NO_EMBEDDINGS)
        if (frame.camera or "") == camera and isinstance(frame.content, bytes):
            return frame.content
    return None
