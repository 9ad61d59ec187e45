"""Writes the console's changes to the labels topic, and tells what became of them."""

import threading

import msgspec

from egzsl_daemon.clients.sender import Sender
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.admin import UnavailableError
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.media.decode import shrink
from egzsl_daemon.messages.commands import Command
from egzsl_daemon.messages.labels import label_record
from egzsl_daemon.training.entries import Position
from egzsl_daemon.training.trained_model import Report, TrainedModel, report_on


class Outcome(msgspec.Struct):
    applied: bool
    """The model that now serves has taken all of the records into account."""
    refused: list[str] = []
    session: Report | None = None
    """On the learning session that they made, if they changed anything."""


class LabelProducer:
    """Safe to share among threads. It connects when it is first used."""

    def __init__(self, kafka: KafkaConfig) -> None:
        self._kafka = kafka
        self._sender: Sender | None = None
        self._lock = threading.Lock()

    def write(self, value: bytes | Command | dict[str, object], **headers: str | None) -> Position:
        """Returns once Kafka has stored it. A picture is shrunk to fit."""
        cluster, labels = self._kafka.cluster, self._kafka.topics.labels
        with self._lock:
            sender = self._sender = self._sender or Sender(cluster, labels)
            if isinstance(value, bytes):
                value = shrink(value, sender.max_bytes)
            topic_id = sender.describe().id
            receipt = sender.send(label_record(labels.name, value, **headers))
            try:
                sender.flush()
            except UserError as error:
                self._sender = None  # or the change could take effect long after its refusal
                raise UnavailableError(str(error)) from error
        return topic_id, 0, receipt.last_offset


def outcome_of(positions: list[Position], lesson_name: str | None, served: TrainedModel) -> Outcome:
    if served.labels_through.get(0, -1) < max(offset for _, _, offset in positions):
        return Outcome(applied=False)
    label_state = served.label_state
    refused = [label_state.refused[at] for at in positions if at in label_state.refused]
    session = label_state.session_of_lesson(lesson_name) if lesson_name else None
    return Outcome(True, refused, report_on(session, label_state) if session else None)
