"""Turns the labels log into lessons, aside from serving."""

import logging
import sqlite3
import time
from collections.abc import Callable

from confluent_kafka import Message

from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.kafka.catalog import UnavailableError
from egzsl_daemon.kafka.outbox import FULL_AT, Outbox
from egzsl_daemon.learning.report import Review, review
from egzsl_daemon.learning.taught import teach
from egzsl_daemon.lessons.entries import Bookmark, Entry, Stream
from egzsl_daemon.lessons.journal import Journal
from egzsl_daemon.lessons.lesson import Lesson, digest_of, report_on
from egzsl_daemon.lessons.log import LabelsLog
from egzsl_daemon.lessons.shots import Shots
from egzsl_daemon.lessons.syllabus import Syllabus
from egzsl_daemon.messages.commands import Close
from egzsl_daemon.messages.labels import label_record
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.monitoring.problems import Problems
from egzsl_daemon.service.dead_letters import DeadLetters
from egzsl_daemon.service.settings import Settings
from egzsl_daemon.service.worker import Worker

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
        self._log = LabelsLog(settings.site, journal, shots, settings.classes, on_state)
        self._outbox = Outbox(settings.site.cluster)
        topics = settings.site.topics
        self._dead_letters = DeadLetters(topics, topics.labels, metrics)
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
        if not self._log.caught_up or journal.revision == self._built_revision:
            return False
        waited = time.monotonic() - self._built_at > BUSY_SECONDS
        enough = min(max(FEWEST_PICTURES, len(journal.embeddings) // 2), MOST_PICTURES)
        return not busy or waited or len(journal.pictured - journal.embeddings.keys()) >= enough

    def _build_lesson(self) -> None:
        started, journal, last = time.monotonic(), self._journal, self.lesson
        syllabus = self._log.syllabus()
        self._send_dead_letters()
        self._outbox.flush(2)  # `teach` looks for them as soon as it hears of the lesson
        self._erase_dropped_shots(syllabus)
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
        lost = self._log.lost + len(syllabus.shots) - len(curriculum.shot_ids)
        if lost > (last.labels_lost if last else 0):
            log.warning("%d labels expired or were lost unread; the model may be partial", lost)
        reports = sorted(journal.reports.values(), key=lambda report: report["session"])
        self.lesson = Lesson(syllabus, taught, digest, reviewed, reports, self._log.through, lost)
        self._unconfirmed = dict(journal.bookmarks)
        self._built_revision, self._built_at = journal.revision, time.monotonic()
        self._close_at = self._built_at + QUIET_SECONDS

    def _report(self, syllabus: Syllabus, reviewed: Review) -> None:
        reported = max(map(int, self._journal.reports), default=0)
        ended = [
            s for n, s in syllabus.sessions.items() if reported < n <= syllabus.closed_sessions
        ]
        if ended:  # of several that ended at once, the last one's report covers the accuracy of all
            report = report_on(ended[-1], syllabus, self._accuracy_before, reviewed)
            self._journal.add_report(ended[-1].number, report)
            self._metrics.learning_sessions.inc(len(ended))
        if not syllabus.unclosed:
            self._accuracy_before = reviewed.accuracy

    def _erase_dropped_shots(self, syllabus: Syllabus) -> None:
        journal = self._journal
        if dropped := (journal.pictured | journal.embeddings.keys()) - syllabus.shots.keys():
            for shot in dropped:
                journal.erase_shot(shot)
            self._log.mirror.erase(dropped)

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
        if outbox.outstanding or not self.lesson or self._journal.revision != self._built_revision:
            return
        for stream, bookmark in self._unconfirmed.items():
            if bookmark != self._confirmed.get(stream):
                self._journal.confirm(bookmark)
        self._confirmed = self._unconfirmed
        outbox.send(
            self._log.mirror.next_records(self._confirmed, self.lesson.syllabus.introducing)
        )
        self._close_quiet_session(self.lesson.syllabus.unclosed)

    def _send_dead_letters(self) -> None:
        rejected, self._log.rejected = self._log.rejected, []
        self._outbox.send(self._dead_letters.record(p, o, why) for (_, p, o), why in rejected)

    def _close_quiet_session(self, unclosed: list[Entry]) -> None:
        if not unclosed or time.monotonic() < self._close_at:
            return
        through: dict[int, int] = {}
        for entry in unclosed:
            _, partition, offset = entry.position
            through[partition] = max(offset, through.get(partition, 0))
        record = label_record(self._settings.site.topics.labels, Close(through))
        # It has to sort after what it closes, even if a client's clock runs ahead of ours.
        when = max(int(time.time() * 1000), unclosed[-1].clock // 1000 + 1)
        self._outbox.send([record._replace(timestamp=when)])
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
