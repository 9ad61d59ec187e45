"""Writes the console's changes to the labels topic, and tells what became of them."""

import threading

import msgspec

from egzsl_daemon.clients.sender import Sender
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.catalog import Catalog, UnavailableError
from egzsl_daemon.kafka.site import Site
from egzsl_daemon.lessons.entries import Position
from egzsl_daemon.lessons.journal import Journal
from egzsl_daemon.lessons.lesson import Lesson
from egzsl_daemon.messages.commands import Command
from egzsl_daemon.messages.labels import label_record
from egzsl_daemon.pictures.decode import shrink


class Outcome(msgspec.Struct):
    applied: bool
    """The model that now serves has taken all of the records into account."""
    refused: list[str] = []
    session: int | None = None
    """The learning session that they made, if they changed anything."""


class Scribe:
    """Safe to share among threads. It connects when it is first used."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._clients: tuple[Catalog, Sender] | None = None
        self._lock = threading.Lock()

    def write(self, value: bytes | Command | dict[str, object], **headers: str) -> Position:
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


def outcome_of(positions: list[Position], lesson: Lesson, journal: Journal) -> Outcome:
    offsets = [offset for _, _, offset in positions]
    if lesson.labels_through.get(0, -1) < max(offsets):
        return Outcome(applied=False)
    refused = [
        lesson.syllabus.refused.get(at, f"see the dead letter for offset {at[2]} of the labels")
        for at in positions
        if at in lesson.syllabus.refused or at not in journal.entries
    ]
    ours = (
        number
        for number, session in lesson.syllabus.sessions.items()
        if session.through.get(0) in offsets
    )
    return Outcome(True, refused, max(ours, default=None))
