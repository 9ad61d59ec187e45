"""One order for a labels topic with several partitions, without trusting anyone's clock.

Partition 0 is the log. Replicas forward the records of the other partitions to it, and the first
copy of each is the one that counts.
"""

import re
from typing import NamedTuple

from confluent_kafka import Message

from egzsl_daemon.errors import BadInputError
from egzsl_daemon.kafka.reader import position, timestamp
from egzsl_daemon.media.decode import shrink
from egzsl_daemon.messages.payload import headers_of
from egzsl_daemon.messages.record import Record

HEADER = "egzsl-forwarded"
FAULT_HEADER = "egzsl-not-forwarded"
"""On an empty record that stands in for one that could not be copied: the reason."""


class FirstOffset(NamedTuple):
    partition: int
    offset: int
    since: int | None = None
    """The log's next offset when the forwarder last found nothing to read."""


def forwarded(message: Message, topic: str, since: int, max_bytes: int) -> Record:
    """A copy that Kafka refused would hold up the log for ever, so it is made to fit."""
    partition, offset = position(message)
    try:
        headers = headers_of(message)
        room = max_bytes - sum(len(name) + len(text or b"") for name, text in headers.items())
        if room < 0:
            raise BadInputError("its headers are too large")
        value = shrink(message.value() or b"", room)
    except BadInputError as error:
        why = f"send it to partition 0, as it cannot be copied there in {max_bytes:,} bytes"
        value, headers = None, {FAULT_HEADER: f"{why}: {error}"}
    headers[HEADER] = f"{partition}/{offset}/{since}"
    key = f"{partition}/{offset}".encode()
    return Record(topic, key, value, list(headers.items()), 0, timestamp(message))


def origin_of(message: Message) -> FirstOffset:
    """Where a record of partition 0 was first written."""
    numbers = rb"([1-9]\d{0,8})/(\d{1,18})/(\d{1,18})"
    if found := re.fullmatch(numbers, headers_of(message).get(HEADER) or b""):
        return FirstOffset(*map(int, found.groups()))
    return FirstOffset(*position(message))
