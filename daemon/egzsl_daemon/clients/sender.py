"""Sends to one topic at the pace that the broker allows."""

import logging
import time

from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.catalog import Catalog
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.outbox import Outbox, Receipt, Record
from egzsl_daemon.kafka.topics import Topic

log = logging.getLogger(__name__)

IN_FLIGHT = 256
PATIENCE_SECONDS = 30.0


class Sender:
    def __init__(self, cluster: Cluster, topic: Topic, *, patient: bool = False) -> None:
        """A `patient` sender sits an outage out. Others give up, so that a person is told."""
        catalog = Catalog(cluster)
        catalog.provide(topic)
        self.max_bytes = catalog.largest_value(topic)
        self._cluster = cluster
        self._outbox = Outbox(cluster)
        self._patient = patient

    def send(self, record: Record) -> Receipt:
        receipt = self._outbox.send([record])
        self._outbox.pump()
        self._wait_for(IN_FLIGHT, self._patient)
        return receipt

    def flush(self) -> None:
        self._wait_for(0, patient=False)

    def _wait_for(self, outstanding: int, patient: bool) -> None:
        outbox, since = self._outbox, time.monotonic()
        while (before := outbox.outstanding) > outstanding:
            outbox.pump(0.05)
            if outbox.outstanding < before:
                since = time.monotonic()
            elif time.monotonic() - since > PATIENCE_SECONDS:
                why = outbox.failure or f"Kafka does not answer ({self._cluster.last_error})"
                if not patient:
                    raise UserError(f"{why}; {before:,} messages may not have been stored")
                log.warning("Still waiting: %s", why)
                since = time.monotonic()
