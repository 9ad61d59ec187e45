"""Kafka's options, for commands that can do some of their work without a broker."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

from egzsl_daemon.cli import options
from egzsl_daemon.errors import UserError

if TYPE_CHECKING:
    from egzsl_daemon.kafka.config import KafkaConfig


class Site(NamedTuple):
    kafka: "KafkaConfig"
    embedded: bool
    """The broker lives in the daemon, at an address that only its log tells."""

    def require_broker(self) -> None:
        if self.embedded:
            raise UserError("this needs the daemon's broker; give --brokers the address it logs")


@functools.wraps(options.kafka_options)
def site_options(**values: Any) -> Site:
    if embedded := values["brokers"] == "embedded":
        values["brokers"] = None
    return Site(options.kafka_options(**values), embedded)
