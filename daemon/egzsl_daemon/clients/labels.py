"""Writes to the labels topic, and learns from Kafka alone what became of each record."""

import contextlib
import logging
import time
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from egzsl_daemon.clients.sender import Sender
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.kafka.admin import UnreachableError
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.producer import Receipt
from egzsl_daemon.kafka.reader import json_values
from egzsl_daemon.messages.commands import Close, Command
from egzsl_daemon.messages.labels import label_record
from egzsl_daemon.messages.outputs import ModelEvent
from egzsl_daemon.messages.payload import headers_of

log = logging.getLogger(__name__)

HINT_AFTER_SECONDS = 20
# An embedded broker drops all but a partition's last 5 MiB, whether or not they were read.
EMBEDDED_UNREAD_BYTES = 3 * 2**20
EMBEDDED_TIMEOUT = 600.0


@dataclass(frozen=True)
class Confirmation:
    event: ModelEvent
    """From the first replica to serve all that was sent."""
    refused: dict[int, str]
    """The reasons, by each record's place in the order of sending."""
    report: dict[str, Any] | None
    """On the learning session that the records made, if they changed anything."""


class LabelsClient:
    def __init__(self, kafka: KafkaConfig, *, listen: bool = True) -> None:
        """Without `listen` it cannot `wait`, and needs rights on the labels topic only."""
        self.sender = Sender(kafka.cluster, kafka.topics.labels)
        self._kafka = kafka
        self._lesson = uuid.uuid4().hex
        self._receipts: list[Receipt] = []
        self._refused: dict[int, str] = {}
        self._report: dict[str, Any] | None = None
        self._unread_bytes = 0
        if listen or kafka.embedded_in:
            self._events, self._dead = map(kafka.reader, (kafka.topics.events, kafka.topics.dead))
            for reader in (self._events, self._dead):
                reader.provide()
                reader.skip_to_end()

    def send(self, value: bytes | Command | dict[str, object], **headers: str | None) -> None:
        """All labels that one client sends are one learning session, however slowly they go."""
        record = label_record(self._kafka.topics.labels.name, value, lesson=self._lesson, **headers)
        if self._kafka.embedded_in and self._unread_bytes > EMBEDDED_UNREAD_BYTES:
            self.wait(EMBEDDED_TIMEOUT)
        self._receipts.append(self.sender.send(record))
        self._unread_bytes += len(record.value or b"")

    def end_session(self) -> None:
        """Spares the daemon its wait for a quiet time."""
        self.sender.flush()
        self.send(Close(lesson=self._lesson))
        self.sender.flush()

    def wait(
        self,
        timeout: float,
        on_progress: Callable[[int], None] = lambda _: None,
        reasons: Collection[str] | None = None,
    ) -> Confirmation:
        """`on_progress` is told how many of the records are being served.

        With `reasons`, only an event that gives one of them ends the wait.
        """
        self.sender.flush()
        offsets = [receipt.last_offset for receipt in self._receipts]
        applied, since, hinted = 0, time.monotonic(), False
        while (waited := time.monotonic() - since) < timeout:
            for event in self._model_events():
                through = event.labels_through.get(0, -1)
                if event.session and event.session.get("lesson") == self._lesson:
                    self._report = event.session
                if through >= offsets[-1] and (reasons is None or event.reason in reasons):
                    self._refused |= self._refusals(offsets)
                    self._unread_bytes = 0
                    return Confirmation(event, dict(self._refused), self._report)
                if (now_applied := sum(offset <= through for offset in offsets)) > applied:
                    applied, since, hinted = now_applied, time.monotonic(), True
                    on_progress(applied)
            if waited > HINT_AFTER_SECONDS and not hinted:
                topic = self._kafka.topics.frames.name
                log.warning("No word yet from a daemon on %s. It may be busy or not running", topic)
                hinted = True
        raise UserError(
            f"no daemon has confirmed this for {timeout:g} seconds; it is stored in "
            f"{self._kafka.topics.labels.name}, and takes effect when one reads it"
        )

    def close(self) -> None:
        self._events.close()
        self._dead.close()

    def _model_events(self) -> list[ModelEvent]:
        with contextlib.suppress(UnreachableError):
            return list(json_values(self._events.poll(500, 0.1), ModelEvent))
        return []

    def _refusals(self, offsets: list[int]) -> dict[int, str]:
        labels = self._kafka.topics.labels.name.encode()
        places = {(labels, b"0", b"%d" % offset): place for place, offset in enumerate(offsets)}
        refused = {}
        for message in self._dead.drain():
            with contextlib.suppress(BadInputError, KeyError):
                facts = headers_of(message)
                place = places[facts["topic"], facts["partition"], facts["offset"]]
                refused[place] = facts["error"].decode(errors="replace")
        return refused
