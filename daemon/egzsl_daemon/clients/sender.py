"""Sends to one topic at the pace that the broker allows."""

import contextlib
import logging
import time

from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.admin import TopicAdmin, TopicFacts, UnavailableError
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.producer import Receipt, ReliableProducer
from egzsl_daemon.kafka.reader import REFRESH_SECONDS
from egzsl_daemon.kafka.topics import Topic
from egzsl_daemon.messages.record import Record

log = logging.getLogger(__name__)

IN_FLIGHT = 256
STALLED_SECONDS = 30.0


class Sender:
    def __init__(self, cluster: Cluster, topic: Topic, *, unattended: bool = False) -> None:
        """An `unattended` one sits an outage out. Others give up, so that a person is told."""
        self._topic_admin = TopicAdmin(cluster)
        self._topic_admin.provide(topic)
        self.max_bytes = self._topic_admin.largest_value(topic)
        self._cluster = cluster
        self._topic = topic
        self._producer = ReliableProducer(cluster)
        self._producer.on_unfit = self._give_up
        self._unattended = unattended
        self._unfit = 0
        self._why_unfit = ""

    def describe(self) -> TopicFacts:
        return self._topic_admin.describe(self._topic)

    def send(self, record: Record) -> Receipt:
        receipt = self._producer.send([record])
        self._producer.pump()
        self._wait_for(IN_FLIGHT, self._unattended)
        if self._unfit and not self._unattended:
            self.flush()
        return receipt

    def pump(self) -> None:
        """For a sender with nothing to send, so that what was refused is tried again."""
        self._producer.pump()

    def flush(self) -> None:
        """Raises UserError unless everything has been stored."""
        self._wait_for(0, unattended=False)
        unfit, self._unfit = self._unfit, 0
        if unfit:
            raise UserError(f"{self._why_unfit}; {unfit:,} of the messages could not be stored")

    def _give_up(self, _: Record, why: str) -> None:
        self._unfit, self._why_unfit = self._unfit + 1, why
        if self._unattended and self._unfit.bit_count() == 1:  # ever more rarely
            log.warning("Left out %d of the messages so far: %s", self._unfit, why)

    def _wait_for(self, outstanding: int, unattended: bool) -> None:
        producer = self._producer
        since = looked_at = time.monotonic()
        while (before := producer.outstanding) > outstanding:
            producer.pump(0.05)
            if producer.outstanding < before:
                since = looked_at = time.monotonic()
            elif time.monotonic() - since > STALLED_SECONDS:
                why = producer.failure or f"Kafka does not answer ({self._cluster.last_error})"
                if not unattended:
                    raise UserError(f"{why}; {before:,} messages may not have been stored")
                log.warning("Still waiting: %s", why)
                since = time.monotonic()
            elif time.monotonic() - looked_at > REFRESH_SECONDS:
                with contextlib.suppress(UnavailableError):
                    self.describe()  # so that the producer learns of a new topic id
                looked_at = time.monotonic()
