"""Follows the events and the predictions into the index."""

import sqlite3
from contextlib import ExitStack, closing

import filelock
from confluent_kafka import OFFSET_BEGINNING, Message

from egzsl_daemon.clients.events import CameraEvent, camera_events
from egzsl_daemon.history.coverage import Answered, Coverage
from egzsl_daemon.history.database import Files, connect, prune
from egzsl_daemon.history.intervals import Intervals
from egzsl_daemon.kafka.admin import UnavailableError, UnreachableError
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.reader import json_values, position
from egzsl_daemon.kafka.topics import Topic

BATCH = 5_000


class _Source:
    """A topic, read on from where the index left it."""

    def __init__(self, kafka: KafkaConfig, topic: Topic, database: sqlite3.Connection) -> None:
        self._name = topic.name
        self._database = database
        self.reader = kafka.reader(topic, self._start)
        self.error: UnavailableError | None = None
        self.busy = True
        """More is waiting."""
        self.lost = False
        """Messages before the last batch were deleted unread."""

    def poll(self) -> list[Message]:
        try:
            if self.reader.facts is None:
                self.reader.aim_at_end()
                self.busy = not self.reader.caught_up
            timeout = 0.1 if self.busy else 0
            messages, self.error = self.reader.poll(BATCH, timeout), None
        except UnreachableError:
            raise
        except UnavailableError as error:  # the other topic may still be of use
            self.error, self.busy, self.lost = error, False, False
            return []
        assert self.reader.facts is not None
        topic_id = self.reader.facts.id
        self.busy = len(messages) > BATCH // 2 or not self.reader.caught_up
        firsts = dict(map(position, reversed(messages)))
        self.lost = any(first > max(0, self._start(topic_id, p)) for p, first in firsts.items())
        for partition in firsts:
            where = self._name, topic_id, partition, self.reader.next_offsets[partition]
            self._database.execute("REPLACE INTO offsets VALUES (?, ?, ?, ?)", where)
        return messages

    def _start(self, topic_id: str, partition: int) -> int:
        query = "SELECT next FROM offsets WHERE topic = ? AND topic_id = ? AND partition = ?"
        found = self._database.execute(query, (self._name, topic_id, partition)).fetchone()
        return int(found[0]) if found else OFFSET_BEGINNING


class Indexer:
    """For one thread. After any error but UnreachableError, close it and make another."""

    def __init__(self, kafka: KafkaConfig, files: Files) -> None:
        """Raises filelock.Timeout if another process keeps this index."""
        files.make()
        with ExitStack() as stack:
            stack.enter_context(filelock.FileLock(files.lock, timeout=0))
            self._database = stack.enter_context(closing(connect(files)))
            self._events = _Source(kafka, kafka.topics.events, self._database)
            stack.callback(self._events.reader.close)
            self._predictions = _Source(kafka, kafka.topics.predictions, self._database)
            stack.callback(self._predictions.reader.close)
            self._load()
            self.close = stack.pop_all().close
        self._group = kafka.group
        self._files = files

    @property
    def caught_up(self) -> bool:
        return not (self._events.busy or self._predictions.busy)

    @property
    def problem(self) -> UnavailableError | None:
        return self._events.error or self._predictions.error

    def step(self) -> list[CameraEvent]:
        """Index what has come, and return the events among it. Offsets are saved with it."""
        predictions, events = self._predictions, []
        with self._database:
            frames = json_values(predictions.poll(), Answered)
            if predictions.lost:
                self._coverage.note_loss()
            self._coverage.add(
                f for f in frames if f.group in (self._group, None) and not f.skipped
            )
            self._intervals.derive()
        # With the gaps known first, a backlog's intervals are derived only once.
        if predictions.error or predictions.reader.caught_up:
            with self._database:
                events = list(camera_events(self._events.poll(), self._group))
                for event in events:
                    self._intervals.add_event(event)
                self._intervals.derive()
        if self.caught_up and not self._events.error:
            self._files.caught_up.touch()
        return events

    def prune(self, before: int) -> None:
        prune(self._database, before)
        self._load()

    def _load(self) -> None:
        self._intervals = Intervals(self._database)
        self._coverage = Coverage(self._database, self._intervals)
