"""What is wrong right now. Each problem is logged when it begins and when it ends."""

import logging
import time
from typing import NamedTuple

log = logging.getLogger(__name__)

# A message may change at each retry, as when it names a delay. That is not news.
RELOG_SECONDS = 60


class Problem(NamedTuple):
    message: str
    blocking: bool
    """The daemon cannot do its job meanwhile, so it is not ready."""
    logged_at: float


class Problems:
    """Any thread may use it, as long as each kind of problem belongs to one."""

    def __init__(self) -> None:
        self._current: dict[str, Problem] = {}

    def current(self) -> dict[str, Problem]:
        return self._current.copy()

    def report(self, kind: str, message: str, *, blocking: bool = True) -> None:
        known, now = self._current.get(kind), time.monotonic()
        if known and (known.message == message or now - known.logged_at < RELOG_SECONDS):
            now = known.logged_at
        else:
            log.warning("%s", message[0].upper() + message[1:])
        self._current[kind] = Problem(message, blocking, now)

    def clear(self, kind: str) -> None:
        if self._current.pop(kind, None):
            log.info("No more trouble with: %s", kind)

    def update(self, kind: str, message: str | None, *, blocking: bool = True) -> None:
        if message is None:
            self.clear(kind)
        else:
            self.report(kind, message, blocking=blocking)
