"""Writes the console's changes to the labels topic, and tells what became of them."""

import threading

import msgspec

from egzsl_daemon.clients.sender import Sender
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.catalog import Catalog, UnavailableError
from egzsl_daemon.kafka.site import Site
from egzsl_daemon.lessons.entries import Position
from egzsl_daemon.lessons.lesson import Lesson, Report, report_on
from egzsl_daemon.messages.commands import Command
from egzsl_daemon.messages.labels import label_record
from egzsl_daemon.pictures.decode import shrink


class Outcome(msgspec.Struct):
    applied: bool
    """The model that now serves has taken all of the records into account."""
    refused: list[str] = []
    session: Report | None = None
    """On the learning session that they made, if they changed anything."""


class Scribe:
    """Safe to share among threads. It connects when it is first used."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._clients: tuple[Catalog, Sender] | None = None
        self._lock = threading.Lock()

    def write(self, value: bytes | Command | dict[str, object], **headers: str | None) -> Position:
        """Returns once Kafka has stored it. A picture is shrunk to fit."""
        cluster, labels = self._site.cluster, self._site.topics.labels
        with self._lock:
            self._clients = self._clients or (Catalog(cluster), Sender(cluster, labels))
            catalog, sender = self._clients
            if isinstance(value, bytes):
                value = shrink(value, sender.max_bytes)
            topic_id = catalog.describe(labels).id
            receipt = sender.send(label_record(labels, value, **headers))
            try:
                sender.flush()
            except UserError as error:
                self._clients = None  # or the change could take effect long after its refusal
                raise UnavailableError(str(error)) from error
        return topic_id, 0, receipt.last_offset


def outcome_of(positions: list[Position], lesson_name: str | None, served: Lesson) -> Outcome:
    if served.labels_through.get(0, -1) < max(offset for _, _, offset in positions):
        return Outcome(applied=False)
    syllabus = served.syllabus
    refused = [syllabus.refused[at] for at in positions if at in syllabus.refused]
    session = syllabus.session_of_lesson(lesson_name) if lesson_name else None
    return Outcome(True, refused, report_on(session, syllabus) if session else None)
