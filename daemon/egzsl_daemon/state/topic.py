"""The compacted state topic: a copy of the state that outlives any one box."""

import logging
from collections.abc import Iterator
from typing import TypeVar
from urllib.parse import quote

import msgspec
from confluent_kafka import Message

from egzsl_daemon.kafka.outbox import Record
from egzsl_daemon.kafka.site import Site
from egzsl_daemon.state.folder import FORMAT, check_format

log = logging.getLogger(__name__)

Body = TypeVar("Body")


class _Envelope(msgspec.Struct):
    format: int
    body: msgspec.Raw


class StateTopic:
    """Keys are group/kind/name, so several groups can share the topic."""

    def __init__(self, site: Site) -> None:
        self.topic = site.topics.state
        self._prefix = quote(site.group, safe="")

    def record(self, kind: str, name: str, body: msgspec.Struct) -> Record:
        value = msgspec.msgpack.encode({"format": FORMAT, "body": body})
        # One partition keeps a bookmark behind the entries that it counts.
        return Record(self.topic.name, self._key(kind, name), value, partition=0)

    def bodies(self, messages: list[Message], kind: str, shape: type[Body]) -> Iterator[Body]:
        prefix = self._key(kind, "")
        for message in messages:
            value = message.value()
            if value and (message.key() or b"").startswith(prefix):
                try:
                    envelope = msgspec.msgpack.decode(value, type=_Envelope)
                    check_format(envelope.format, f"a record on {self.topic.name}")
                    yield msgspec.msgpack.decode(envelope.body, type=shape)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    log.warning("Ignoring a damaged record on %s: %s", self.topic.name, error)

    def _key(self, kind: str, name: str) -> bytes:
        return f"{self._prefix}/{kind}/{name}".encode()
