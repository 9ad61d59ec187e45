"""Kafka's options, for commands that can do some of their work without a broker."""

import functools
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from egzsl_daemon.cli import options
from egzsl_daemon.cli.embedded import NoBrokerError

if TYPE_CHECKING:
    from egzsl_daemon.kafka.config import KafkaConfig


class Site(NamedTuple):
    kafka: KafkaConfig
    embedded: bool
    """The broker lives in the daemon, which may not be running."""

    def require_broker(self) -> None:
        if self.embedded and self.kafka.embedded_in is None:
            raise NoBrokerError


@functools.wraps(options.kafka_options)
def site_options(**values: Any) -> Site:
    with suppress(NoBrokerError):
        return Site(options.client_options(**values), values["brokers"] == "embedded")
    values["brokers"] = None
    return Site(options.kafka_options(**values), embedded=True)
