"""Turns the labels log into trained models, aside from serving."""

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
from egzsl_daemon.kafka.admin import UnavailableError
from egzsl_daemon.kafka.producer import FULL_AT, ReliableProducer
from egzsl_daemon.messages.commands import Close
from egzsl_daemon.messages.labels import label_record
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.validation import Validation, validate
from egzsl_daemon.monitoring.dead_letters import DeadLetters
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.monitoring.problems import Problems
from egzsl_daemon.settings import Settings
from egzsl_daemon.state.folder import StateFolder
from egzsl_daemon.training.entries import Bookmark, Stream
from egzsl_daemon.training.label_log import LabelLog
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.label_store import REPORTS_KEPT, LabelStore
from egzsl_daemon.training.provenance import check_provenance
from egzsl_daemon.training.sessions import Session
from egzsl_daemon.training.shots import Shots
from egzsl_daemon.training.trained_model import NOT_VALIDATED, TrainedModel, digest_of, report_on
from egzsl_daemon.worker import Worker

log = logging.getLogger(__name__)

QUIET_SECONDS = 2.0  # without a label, after which a learning session ends
BUSY_SECONDS = 5.0  # between fits, while labels keep coming
# Pictures waiting to be encoded, after which a model is trained anyway. Each fit takes all shots
# afresh, so the steps grow with their number.
FEWEST_PICTURES, MOST_PICTURES = 64, 512
CLOSE_AGAIN_SECONDS = 30.0
SAVE_AGAIN_SECONDS = 5.0


class _StoppedError(Exception):
    pass


class TrainingWorker(Worker):
    saves_state = True

    def __init__(
        self,
        settings: Settings,
        folder: StateFolder,
        store: LabelStore,
        shots: Shots,
        text: TextEncoder,
        on_state: Callable[[list[Message]], None],
        problems: Problems,
        metrics: Metrics,
    ) -> None:
        super().__init__("training")
        self.trained: TrainedModel | None = None
        """The latest. None until all that was in the log at the start has been applied."""
        self._settings = settings
        self._store = store
        self._shots = shots
        self._text = text
        self._problems = problems
        self._metrics = metrics
        check = partial(check_provenance, settings.kafka, folder, store)
        self._log = LabelLog(settings.kafka, store, shots, settings.classes, on_state, check)
        self._producer = ReliableProducer(settings.kafka.cluster)
        topics = settings.kafka.topics
        self._dead_letters = DeadLetters(topics, topics.labels, metrics)
        self._topics_at_start = store.topic_ids
        self._built_revision = -1
        self._built_at = self._close_at = self._save_at = 0.0
        self._accuracy_before: float | None = None
        self._unconfirmed: dict[Stream, Bookmark] = {}
        self._confirmed: dict[Stream, Bookmark] = {}

    def step(self) -> None:
        try:
            busy = self._read()
            if self._training_is_due(busy):
                self._train()
            self._write_back()
            self._save()
        except UnavailableError:  # the topic monitor reports it
            self.stopping.wait(0.2)
        except _StoppedError:
            pass

    def finish(self) -> None:
        for _ in ("dead letters", "entries", "bookmarks"):
            self._producer.flush(1)
            self._write_back()
        self._producer.flush(1)
        self._save()
        self._log.close()

    def _read(self) -> bool:
        if self._producer.outstanding < FULL_AT:
            return self._log.read()
        self._producer.pump(0.1)
        return False

    def _training_is_due(self, busy: bool) -> bool:
        store = self._store
        if not self._log.caught_up or (self.trained is None and self._log.forwarding):
            return False
        if store.revision == self._built_revision:
            return False
        waited = time.monotonic() - self._built_at > BUSY_SECONDS
        enough = min(max(FEWEST_PICTURES, len(store.embeddings) // 2), MOST_PICTURES)
        return not busy or waited or len(store.pictured - store.embeddings.keys()) >= enough

    def _train(self) -> None:
        started, store, last = time.monotonic(), self._store, self.trained
        label_state = self._log.label_state()
        self._send_dead_letters()
        self._producer.flush(2)  # `teach` looks for them as soon as it hears of the lesson
        self._erase_what_is_dropped(label_state)
        if last is None and (why := self._shots.stranded(label_state, once_served=True)):
            raise UserError(why)
        training_set = self._shots.training_set(label_state, between_batches=self._pause_encoding)
        digest = digest_of(training_set, self._settings.head)
        if last and last.digest == digest:
            base, validation = last.base, last.validation
        else:
            base = teach(training_set, self._text, self._settings.head, last.base if last else None)
            validation = validate(base)
            self._text.release()
            self._metrics.stage_seconds.labels("teach").inc(time.monotonic() - started)

        self._report(label_state, validation)
        self._problems.update("camera limits", label_state.warning(), blocking=False)
        self._problems.update("embeddings", self._shots.stranded(label_state), blocking=False)
        self._problems.update("labels topic", self._replaced_unread(), blocking=False)
        lost = self._log.lost + self._shots.lost(label_state)
        if lost > (last.labels_lost if last else 0):
            log.warning("%d labels expired or were lost unread; the model may be partial", lost)
        reports = sorted(store.reports.values(), key=lambda report: report["session"])
        read = self._log.through, lost, frozenset(self._log.new_rollbacks)
        self.trained = TrainedModel(label_state, base, digest, validation, reports, *read)
        self._unconfirmed = self._counted_bookmarks(label_state)
        self._built_revision, self._built_at = store.revision, time.monotonic()
        self._close_at = self._built_at + QUIET_SECONDS

    def _report(self, label_state: LabelState, validation: Validation) -> None:
        """Sessions that end together share one measurement of accuracy."""
        store = self._store
        latest = list(label_state.sessions.values())[-REPORTS_KEPT:]
        for session in (each for each in latest if each not in label_state.open_sessions):
            known = store.reports.get(str(session.number))
            if known and known["through"] == {str(p): at for p, at in session.through.items()}:
                continue
            before = known["accuracy_before"] if known else self._accuracy_before
            # At the start, the accuracy that long-past sessions left behind is not known.
            after = validation if self.trained or session is latest[-1] else NOT_VALIDATED
            store.add_report(session.number, report_on(session, label_state, before, after))
            self._metrics.learning_sessions.inc(known is None)
        if not label_state.open_sessions:
            self._accuracy_before = validation.accuracy

    def _erase_what_is_dropped(self, label_state: LabelState) -> None:
        store = self._store
        for shot in (store.pictured | store.embeddings.keys()) - label_state.shots.keys():
            store.erase_shot(shot)
        for position, needless in label_state.idle.items():
            if needless:
                store.drop_entry(position)

    def _counted_bookmarks(self, label_state: LabelState) -> dict[Stream, Bookmark]:
        bookmark, idle = self._store.bookmark, label_state.idle
        places = (entry.position for entry in label_state.entries if entry.position not in idle)
        counts = Counter(at[:2] for at in places if at[2] < bookmark(at[:2]).next_offset)
        return {s: replace(bookmark(s), entries=counts[s]) for s in self._store.bookmarks}

    def _replaced_unread(self) -> str | None:
        """Kafka cannot tell what a deleted topic held, so this stands until labels come again."""
        kafka, known = self._settings.kafka, self._topics_at_start
        if kafka.cluster.embedded or not known or self._log.topic_id in known:
            return None
        if self.trained is not None and max(self._log.through.values()) >= 0:
            self._topics_at_start = set()
            return None
        return (
            f"{kafka.topics.labels.name} was deleted while this daemon was stopped; labels that no "
            "daemon had read are lost, so send them again"
        )

    def _pause_encoding(self) -> None:
        self._save()
        if self.stopping.is_set():
            raise _StoppedError

    def _write_back(self) -> None:
        """Dead letters, then the bookmark that passes them, then the copy on the state topic."""
        producer = self._producer
        producer.pump()
        self._problems.update("writing lessons", producer.failure)
        self._send_dead_letters()
        forwards, self._log.forwards = self._log.forwards, []
        producer.send(forwards)
        if producer.outstanding or not self.trained or self._store.revision != self._built_revision:
            return
        for stream, bookmark in self._unconfirmed.items():
            if bookmark != self._confirmed.get(stream):
                self._store.confirm(bookmark)
        self._confirmed = self._unconfirmed
        producer.send(self._log.changelog.next_records(self.trained.label_state, self._confirmed))
        self._close_quiet_sessions(self.trained.label_state.open_sessions)

    def _send_dead_letters(self) -> None:
        rejected, self._log.rejected = self._log.rejected, []
        self._producer.send(self._dead_letters.record(p, o, why) for (_, p, o), why in rejected)

    def _close_quiet_sessions(self, sessions: list[Session]) -> None:
        if not sessions or time.monotonic() < self._close_at:
            return
        places = sorted(change.entry.position[1:] for each in sessions for change in each.labels)
        self._producer.send(
            [label_record(self._settings.kafka.topics.labels.name, Close(dict(places)))]
        )
        self._close_at = time.monotonic() + CLOSE_AGAIN_SECONDS

    def _save(self) -> None:
        if time.monotonic() < self._save_at and not self.stopping.is_set():
            return
        try:
            self._store.save()
            self._problems.clear("saving lessons")
        except sqlite3.Error as error:
            message = f"cannot save lessons in {self._settings.state_dir}: {error}"
            self._problems.report("saving lessons", message, blocking=False)
            self._save_at = time.monotonic() + SAVE_AGAIN_SECONDS
