"""Turns the labels log into lessons, aside from serving."""

import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from confluent_kafka import Message
from msgspec.structs import replace

from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.catalog import UnavailableError
from egzsl_daemon.kafka.outbox import FULL_AT, Outbox
from egzsl_daemon.learning.report import Review, review
from egzsl_daemon.learning.taught import teach
from egzsl_daemon.lessons.entries import Bookmark, Stream
from egzsl_daemon.lessons.journal import REPORTS_KEPT, Journal
from egzsl_daemon.lessons.lesson import UNREVIEWED, Lesson, digest_of, report_on
from egzsl_daemon.lessons.log import LabelsLog
from egzsl_daemon.lessons.provenance import check_provenance
from egzsl_daemon.lessons.sessions import Session
from egzsl_daemon.lessons.shots import Shots
from egzsl_daemon.lessons.syllabus import Syllabus
from egzsl_daemon.messages.commands import Close
from egzsl_daemon.messages.labels import label_record
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.monitoring.problems import Problems
from egzsl_daemon.service.dead_letters import DeadLetters
from egzsl_daemon.service.settings import Settings
from egzsl_daemon.service.worker import Worker
from egzsl_daemon.state.folder import StateFolder

log = logging.getLogger(__name__)

QUIET_SECONDS = 2.0  # without a label, after which a learning session ends
BUSY_SECONDS = 5.0  # between lessons, while labels keep coming
# Pictures waiting to be encoded, after which a lesson is built anyway. Each lesson fits all shots
# afresh, so the steps grow with their number.
FEWEST_PICTURES, MOST_PICTURES = 64, 512
CLOSE_AGAIN_SECONDS = 30.0
SAVE_AGAIN_SECONDS = 5.0


class _StoppedError(Exception):
    pass


class Teacher(Worker):
    saves_state = True

    def __init__(
        self,
        settings: Settings,
        folder: StateFolder,
        journal: Journal,
        shots: Shots,
        text: TextEncoder,
        on_state: Callable[[list[Message]], None],
        problems: Problems,
        metrics: Metrics,
    ) -> None:
        super().__init__("teacher")
        self.lesson: Lesson | None = None
        """The latest. None until all that was in the log at the start has been applied."""
        self._settings = settings
        self._journal = journal
        self._shots = shots
        self._text = text
        self._problems = problems
        self._metrics = metrics
        check = partial(check_provenance, settings.site, folder, journal)
        self._log = LabelsLog(settings.site, journal, shots, settings.classes, on_state, check)
        self._outbox = Outbox(settings.site.cluster)
        topics = settings.site.topics
        self._dead_letters = DeadLetters(topics, topics.labels, metrics)
        self._topics_at_start = journal.topic_ids
        self._built_revision = -1
        self._built_at = self._close_at = self._save_at = 0.0
        self._accuracy_before: float | None = None
        self._unconfirmed: dict[Stream, Bookmark] = {}
        self._confirmed: dict[Stream, Bookmark] = {}

    def step(self) -> None:
        try:
            busy = self._read()
            if self._lesson_is_due(busy):
                self._build_lesson()
            self._write_back()
            self._save()
        except UnavailableError:  # the topic watch reports it
            self.stopping.wait(0.2)
        except _StoppedError:
            pass

    def finish(self) -> None:
        for _ in ("dead letters", "entries", "bookmarks"):
            self._outbox.flush(1)
            self._write_back()
        self._outbox.flush(1)
        self._save()
        self._log.close()

    def _read(self) -> bool:
        if self._outbox.outstanding < FULL_AT:
            return self._log.read()
        self._outbox.pump(0.1)
        return False

    def _lesson_is_due(self, busy: bool) -> bool:
        journal = self._journal
        if not self._log.caught_up or (self.lesson is None and self._log.forwarding):
            return False
        if journal.revision == self._built_revision:
            return False
        waited = time.monotonic() - self._built_at > BUSY_SECONDS
        enough = min(max(FEWEST_PICTURES, len(journal.embeddings) // 2), MOST_PICTURES)
        return not busy or waited or len(journal.pictured - journal.embeddings.keys()) >= enough

    def _build_lesson(self) -> None:
        started, journal, last = time.monotonic(), self._journal, self.lesson
        syllabus = self._log.syllabus()
        self._send_dead_letters()
        self._outbox.flush(2)  # `teach` looks for them as soon as it hears of the lesson
        self._erase_what_is_dropped(syllabus)
        if last is None and (why := self._shots.stranded(syllabus, once_served=True)):
            raise UserError(why)
        curriculum = self._shots.curriculum(syllabus, between_batches=self._pause_encoding)
        digest = digest_of(curriculum, self._settings.head)
        if last and last.digest == digest:
            taught, reviewed = last.taught, last.review
        else:
            taught = teach(
                curriculum, self._text, self._settings.head, last.taught if last else None
            )
            reviewed = review(taught)
            self._text.release()
            self._metrics.stage_seconds.labels("teach").inc(time.monotonic() - started)

        self._report(syllabus, reviewed)
        self._problems.update("camera limits", syllabus.warning(), blocking=False)
        self._problems.update("embeddings", self._shots.stranded(syllabus), blocking=False)
        self._problems.update("labels topic", self._replaced_unread(), blocking=False)
        lost = self._log.lost + self._shots.lost(syllabus)
        if lost > (last.labels_lost if last else 0):
            log.warning("%d labels expired or were lost unread; the model may be partial", lost)
        reports = sorted(journal.reports.values(), key=lambda report: report["session"])
        read = self._log.through, lost, frozenset(self._log.new_rollbacks)
        self.lesson = Lesson(syllabus, taught, digest, reviewed, reports, *read)
        self._unconfirmed = self._counted_bookmarks(syllabus)
        self._built_revision, self._built_at = journal.revision, time.monotonic()
        self._close_at = self._built_at + QUIET_SECONDS

    def _report(self, syllabus: Syllabus, reviewed: Review) -> None:
        """Sessions that end together share one measurement of accuracy."""
        journal = self._journal
        latest = list(syllabus.sessions.values())[-REPORTS_KEPT:]
        for session in (each for each in latest if each not in syllabus.open_sessions):
            known = journal.reports.get(str(session.number))
            if known and known["through"] == {str(p): at for p, at in session.through.items()}:
                continue
            before = known["accuracy_before"] if known else self._accuracy_before
            # At the start, the accuracy that long-past sessions left behind is not known.
            after = reviewed if self.lesson or session is latest[-1] else UNREVIEWED
            journal.add_report(session.number, report_on(session, syllabus, before, after))
            self._metrics.learning_sessions.inc(known is None)
        if not syllabus.open_sessions:
            self._accuracy_before = reviewed.accuracy

    def _erase_what_is_dropped(self, syllabus: Syllabus) -> None:
        journal = self._journal
        for shot in (journal.pictured | journal.embeddings.keys()) - syllabus.shots.keys():
            journal.erase_shot(shot)
        for position, needless in syllabus.idle.items():
            if needless:
                journal.drop_entry(position)

    def _counted_bookmarks(self, syllabus: Syllabus) -> dict[Stream, Bookmark]:
        bookmark, idle = self._journal.bookmark, syllabus.idle
        places = (entry.position for entry in syllabus.entries if entry.position not in idle)
        counts = Counter(at[:2] for at in places if at[2] < bookmark(at[:2]).next_offset)
        return {s: replace(bookmark(s), entries=counts[s]) for s in self._journal.bookmarks}

    def _replaced_unread(self) -> str | None:
        """Kafka cannot tell what a deleted topic held, so this stands until labels come again."""
        site, known = self._settings.site, self._topics_at_start
        if site.cluster.embedded or not known or self._log.topic_id in known:
            return None
        if self.lesson is not None and max(self._log.through.values()) >= 0:
            self._topics_at_start = set()
            return None
        return (
            f"{site.topics.labels.name} was deleted while this daemon was stopped; labels that no "
            "daemon had read are lost, so send them again"
        )

    def _pause_encoding(self) -> None:
        self._save()
        if self.stopping.is_set():
            raise _StoppedError

    def _write_back(self) -> None:
        """Dead letters, then the bookmark that passes them, then the copy on the state topic."""
        outbox = self._outbox
        outbox.pump()
        self._problems.update("writing lessons", outbox.failure)
        self._send_dead_letters()
        forwards, self._log.forwards = self._log.forwards, []
        outbox.send(forwards)
        if outbox.outstanding or not self.lesson or self._journal.revision != self._built_revision:
            return
        for stream, bookmark in self._unconfirmed.items():
            if bookmark != self._confirmed.get(stream):
                self._journal.confirm(bookmark)
        self._confirmed = self._unconfirmed
        outbox.send(self._log.mirror.next_records(self.lesson.syllabus, self._confirmed))
        self._close_quiet_sessions(self.lesson.syllabus.open_sessions)

    def _send_dead_letters(self) -> None:
        rejected, self._log.rejected = self._log.rejected, []
        self._outbox.send(self._dead_letters.record(p, o, why) for (_, p, o), why in rejected)

    def _close_quiet_sessions(self, sessions: list[Session]) -> None:
        if not sessions or time.monotonic() < self._close_at:
            return
        places = sorted(change.entry.position[1:] for each in sessions for change in each.labels)
        self._outbox.send([label_record(self._settings.site.topics.labels, Close(dict(places)))])
        self._close_at = time.monotonic() + CLOSE_AGAIN_SECONDS

    def _save(self) -> None:
        if time.monotonic() < self._save_at and not self.stopping.is_set():
            return
        try:
            self._journal.save()
            self._problems.clear("saving lessons")
        except sqlite3.Error as error:
            message = f"cannot save lessons in {self._settings.state_dir}: {error}"
            self._problems.report("saving lessons", message, blocking=False)
            self._save_at = time.monotonic() + SAVE_AGAIN_SECONDS
