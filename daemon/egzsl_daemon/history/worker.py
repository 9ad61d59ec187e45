"""Keeps the index current inside the daemon, and never lets its troubles stop the serving."""

import sqlite3
import time
from collections import deque
from contextlib import suppress

import filelock

from egzsl_daemon.clients.events import FrameRef
from egzsl_daemon.errors import UserError
from egzsl_daemon.history.database import Files
from egzsl_daemon.history.indexer import Indexer
from egzsl_daemon.history.pictures import DAY, Pictures
from egzsl_daemon.history.queries import History
from egzsl_daemon.kafka.admin import MissingTopicError, UnreachableError
from egzsl_daemon.monitoring.problems import Problems
from egzsl_daemon.settings import Settings
from egzsl_daemon.state.folder import set_aside
from egzsl_daemon.worker import Worker

PAUSE_SECONDS = 2.0
"""Each step writes to the disk, which may be a memory card."""
PRUNE_SECONDS = 3_600


class HistoryWorker(Worker):
    def __init__(self, settings: Settings) -> None:
        super().__init__("history")
        self.history = History(settings.state_dir)
        self.pictures = Pictures(settings.kafka, settings.state_dir, settings.picture_days)
        self.problem: str | None = None
        self._settings = settings
        self._files = Files(settings.state_dir)
        self._indexer: Indexer | None = None
        self._log = Problems()
        self._unkept: deque[FrameRef] = deque(maxlen=100_000)
        self._prune_at = 0.0

    def step(self) -> None:
        trouble: Exception | None = None
        try:
            trouble = self._index()
            self._keep_pictures()
        except filelock.Timeout:
            pass  # a `history` command is doing the work just now
        except UserError as error:
            trouble = error
        except (sqlite3.Error, OSError, ValueError) as error:
            trouble = error
            self.finish()
            if type(error) is sqlite3.DatabaseError:  # its subclasses are not the file's fault
                self._start_afresh(error)
        if isinstance(trouble, MissingTopicError):
            trouble = None  # the daemon is about to create it
        self.problem = None if trouble is None else f"the history is incomplete: {trouble}"
        if not isinstance(trouble, UnreachableError):  # which the daemon reports
            self._log.update("history", self.problem)
        if trouble or self._indexer is None or self._indexer.caught_up:
            self.stopping.wait(PAUSE_SECONDS)

    def finish(self) -> None:
        if self._indexer is not None:
            self._indexer.close()
        self._indexer = None

    def _index(self) -> Exception | None:
        self._indexer = indexer = self._indexer or Indexer(self._settings.kafka, self._files)
        if time.monotonic() >= self._prune_at:
            self._prune_at = time.monotonic() + PRUNE_SECONDS
            self.pictures.prune()
            indexer.prune(int(time.time() * 1000 - self._settings.history_days * DAY))
        self._unkept += filter(None, (event.frame for event in indexer.step()))
        return indexer.problem

    def _keep_pictures(self) -> None:
        while self._unkept and not self.stopping.is_set():
            self.pictures.keep(self._unkept[0])
            self._unkept.popleft()

    def _start_afresh(self, error: Exception) -> None:
        with suppress(OSError):
            for path in self._files.folder.glob(f"{self._files.index.name}-*"):
                path.unlink()
            set_aside(self._files.index, error)
