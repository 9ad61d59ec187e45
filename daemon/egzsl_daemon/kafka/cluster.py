"""The settings that every Kafka client of one process shares."""

import logging
from collections.abc import Callable
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.properties import check_protocol, redact

log = logging.getLogger(__name__)

EMBEDDED = "embedded"
# A topic's max.message.bytes limits whole batches, and librdkafka does not split a refused one.
BATCH_BYTES = 65_536

Properties = dict[str, Any]

# librdkafka logs every failed connection. Callers report an outage once, with `last_error`.
librdkafka_log = logging.getLogger("librdkafka")
librdkafka_log.setLevel(logging.CRITICAL)

_COMMON: Properties = {
    "client.id": "egzsl-daemon",
    "reconnect.backoff.max.ms": 2_000,
    "topic.metadata.refresh.interval.ms": 5_000,  # new partitions are noticed within seconds
    "socket.keepalive.enable": True,
}
_CONSUMER: Properties = {
    "session.timeout.ms": 10_000,  # a killed replica stalls its group for this long
    "heartbeat.interval.ms": 1_000,
    "fetch.wait.max.ms": 200,
    "fetch.queue.backoff.ms": 5,  # the default stops fetching for a second when the queue fills
    "queued.max.messages.kbytes": 16_384,
}


class Cluster:
    """Makes clients from our defaults, then the user's properties, then what we depend on."""

    def __init__(self, brokers: str, properties: dict[str, str] | None = None) -> None:
        self.embedded = brokers == EMBEDDED
        if self.embedded:
            # librdkafka's own broker, which listens on loopback while this client lives. It keeps
            # 5 MiB a partition, in memory, and drops older messages silently.
            self._broker = Producer({"test.mock.num.brokers": 1, "logger": librdkafka_log})
            (broker,) = self._broker.list_topics(timeout=10).brokers.values()
            brokers = f"{broker.host}:{broker.port}"
            # It sits out the whole wait of an empty fetch, even if a message arrives meanwhile.
            properties = {"fetch.wait.max.ms": "20"} | (properties or {})
            log.info("An embedded broker, for trials only, is listening on %s", brokers)
        else:
            check_protocol(properties or {})
        if not brokers.strip(", "):
            raise UserError("--brokers is empty; give HOST:PORT")
        self.brokers = brokers
        self.last_error = "no answer"
        self.topic_ids: dict[str, str] = {}
        """By name, as any `TopicAdmin` of this process last saw them."""
        self._properties = properties or {}
        if "debug" in self._properties:
            librdkafka_log.setLevel(logging.DEBUG)

    def admin(self) -> AdminClient:
        return self._client(AdminClient, {}, {"allow.auto.create.topics": False})

    def producer(self, *, auto_create_topics: bool = False) -> Producer:
        defaults = {"linger.ms": 2, "batch.size": BATCH_BYTES, "queue.buffering.max.kbytes": 65_536}
        required = {
            "enable.idempotence": True,  # implies acks=all, and keeps order through retries
            "message.timeout.ms": 0,  # an outage delays a message and never drops it
            "partitioner": "murmur2_random",  # places keys as Java clients do
            "allow.auto.create.topics": auto_create_topics,
        }
        return self._client(Producer, defaults, required)

    def consumer(self, group: str, required: Properties) -> Consumer:
        common = {"group.id": group, "group.protocol": "classic", "auto.offset.reset": "earliest"}
        return self._client(Consumer, _CONSUMER, common | required)

    def _client[Client: (Producer, Consumer, AdminClient)](
        self, make: Callable[[Properties], Client], defaults: Properties, required: Properties
    ) -> Client:
        ours = {"bootstrap.servers": self.brokers, "logger": librdkafka_log, "error_cb": self._note}
        try:
            return make(_COMMON | defaults | self._properties | required | ours)
        except KafkaException as error:
            why = redact(reason(error), self._properties)
            raise UserError(f"Kafka's client refuses its settings: {why}") from None

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # which says nothing of the cause
            self.last_error = redact(error.str(), self._properties)


def reason(error: KafkaException) -> str:
    return str(error.args[0].str())
