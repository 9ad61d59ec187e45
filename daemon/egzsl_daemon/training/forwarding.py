"""One order for a labels topic with several partitions, without trusting anyone's clock.

Partition 0 is the log. Replicas forward the records of the other partitions to it, and the first
copy of each is the one that counts.
"""

import re
from typing import NamedTuple

from confluent_kafka import Message

from egzsl_daemon.errors import BadInputError
from egzsl_daemon.kafka.reader import position, timestamp
from egzsl_daemon.messages.payload import headers_of
from egzsl_daemon.messages.record import Record

HEADER = "egzsl-forwarded"


class Origin(NamedTuple):
    partition: int
    offset: int
    since: int | None = None
    """The log's next offset when the forwarder last found nothing to read."""


def forwarded(message: Message, topic: str, since: int) -> Record:
    partition, offset = position(message)
    try:
        value, headers = message.value(), headers_of(message)
    except BadInputError:  # they cannot be copied, and an empty record is refused just as well
        value, headers = None, {}
    headers[HEADER] = f"{partition}/{offset}/{since}"
    key = f"{partition}/{offset}".encode()
    return Record(topic, key, value, list(headers.items()), 0, timestamp(message))


def origin_of(message: Message) -> Origin:
    """Where a record of partition 0 was first written."""
    numbers = rb"([1-9]\d{0,8})/(\d{1,18})/(\d{1,18})"
    if found := re.fullmatch(numbers, headers_of(message).get(HEADER) or b""):
        return Origin(*map(int, found.groups()))
    return Origin(*position(message))
