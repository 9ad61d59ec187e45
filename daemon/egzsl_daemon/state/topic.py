"""The compacted state topic: a copy of the state that outlives any one box."""

import logging
from typing import Self
from urllib.parse import quote

import msgspec
from confluent_kafka import Message

from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.messages.record import Record
from egzsl_daemon.state.folder import FORMAT, check_format

log = logging.getLogger(__name__)


class _Envelope(msgspec.Struct):
    format: int
    body: msgspec.Raw


class StateTopic:
    """One owner's part of the topic. Keys are owner/kind/name."""

    def __init__(self, kafka: KafkaConfig, owner: str) -> None:
        self.topic = kafka.topics.state
        self._owner = owner

    @classmethod
    def of_group(cls, kafka: KafkaConfig) -> Self:
        return cls(kafka, quote(kafka.group, safe=""))

    @classmethod
    def of_labels(cls, kafka: KafkaConfig) -> Self:
        return cls(kafka, f"labels:{kafka.topics.labels.name}")  # a quoted group has no colon

    @staticmethod
    def of_any_group(message: Message, kind: str) -> bool:
        owner, _, rest = (message.key() or b"").partition(b"/")
        return b":" not in owner and rest.startswith(f"{kind}/".encode())

    def key(self, kind: str, name: str) -> bytes:
        return f"{self._owner}/{kind}/{name}".encode()

    def record(self, kind: str, name: str, body: msgspec.Struct) -> Record:
        value = msgspec.msgpack.encode({"format": FORMAT, "body": body})
        # One partition keeps a bookmark behind the entries that it counts.
        return Record(self.topic.name, self.key(kind, name), value, partition=0)

    def tombstone(self, key: bytes) -> Record:
        return Record(self.topic.name, key, None, partition=0)

    def holds(self, message: Message, kind: str) -> bool:
        return (message.key() or b"").startswith(self.key(kind, ""))

    def name(self, message: Message) -> str:
        """For a kind without a slash."""
        return (message.key() or b"").split(b"/", 2)[2].decode(errors="replace")

    def body[Body](self, message: Message, shape: type[Body]) -> Body | None:
        """None for a tombstone, or for a damaged record."""
        if not (value := message.value()):
            return None
        try:
            envelope = msgspec.msgpack.decode(value, type=_Envelope)
            check_format(envelope.format, f"a record on {self.topic.name}")
            return msgspec.msgpack.decode(envelope.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            log.warning("Ignoring a damaged record on %s: %s", self.topic.name, error)
            return None
