"""Obeys the rollbacks in the labels log.

Only the replica that holds a rollback's checkpoint can act. It shares it, and the others follow.
"""

import logging
import time
from contextlib import suppress

from egzsl_daemon.adaptation.model_events import ModelEvents
from egzsl_daemon.adaptation.state import AdaptationState
from egzsl_daemon.checkpoint.format import Checkpoint
from egzsl_daemon.checkpoint.store import CheckpointStore
from egzsl_daemon.errors import UserError
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.training.label_state import OrderedRollback

log = logging.getLogger(__name__)

HOLDER_SECONDS = 5.0  # for another replica to act, before a rollback counts as refused


class Rollbacks:
    def __init__(self, state: AdaptationState, store: CheckpointStore, metrics: Metrics) -> None:
        self.count = 0
        self.to_share = False
        """The next checkpoint goes to the fleet whole, and not just this replica's partitions."""
        self._state = state
        self._store = store
        self._metrics = metrics
        self._seen_epoch = 0
        self._awaited: list[tuple[OrderedRollback, float]] = []

    def obey(self) -> str:
        """Says what it did, if anything."""
        trained, done = self._state.trained, ""
        for rollback in trained.label_state.rollbacks:
            if rollback.epoch <= max(self._state.epoch, self._seen_epoch):
                continue
            self._seen_epoch, target = rollback.epoch, None
            with suppress(UserError):  # one that cannot be read is not held
                target = self._store.read(rollback.checkpoint) if rollback.checkpoint else None
            if target or not rollback.checkpoint:
                where = f"checkpoint {target.header.id}" if target else "the taught model"
                self._roll_back(rollback.epoch, target, done := f"Evolution is back at {where}.")
            elif rollback.position in trained.new_rollbacks:
                self._awaited.append((rollback, time.monotonic() + HOLDER_SECONDS))
        return done

    def follow(self, epoch: int) -> None:
        """Make way for the copies of the replica that has rolled back to this epoch."""
        if epoch > self._state.epoch:
            self._roll_back(epoch, None, "Evolution is back at another replica's checkpoint.")
            self._state.yield_to_fleet()

    def refuse_unanswered(self, events: ModelEvents) -> None:
        while self._awaited and time.monotonic() >= self._awaited[0][1]:
            (epoch, checkpoint, position), _ = self._awaited.pop(0)
            if epoch > self._state.epoch:
                why = f"no running replica holds checkpoint {checkpoint}; nothing was rolled back"
                events.add_refusal(self._state, position, why)

    def _roll_back(self, epoch: int, target: Checkpoint | None, what: str) -> None:
        if self._state.partitions:  # else it is old news to a new replica
            log.info("%s", what)
            self._metrics.rollbacks.labels("command").inc()
        self._state.roll_back(epoch, target)
        self.count, self.to_share = self.count + 1, target is not None
