"""One receiver's unsent alerts, and the pace at which they may go. Times are in milliseconds."""

from collections import deque
from typing import NamedTuple

from egzsl_daemon.alerts.alert import Alert, summary_of
from egzsl_daemon.alerts.matcher import Raised

MINUTE = 60_000
LATE_BURST = 3
"""Of alerts that are over a minute old, so many go singly, and then one summary a minute."""
HELD = 10_000
FIRST_RETRY, LAST_RETRY = 1_000, 30_000


class TokenBucket:
    def __init__(self, size: int, per_minute: int) -> None:
        self._size, self._per_minute = size, per_minute
        self._tokens, self._at = float(size), 0

    def tokens(self, now: int) -> int:
        gained = max(0, now - self._at) * self._per_minute / MINUTE
        self._tokens, self._at = min(self._size, self._tokens + gained), now
        return int(self._tokens)

    def take(self) -> None:
        self._tokens -= 1


class Delivery(NamedTuple):
    alert: Alert
    covers: list[Raised]
    bucket: TokenBucket


class Outbox:
    def __init__(self, per_minute: int, retry_for: int) -> None:
        self.held: deque[Raised] = deque(maxlen=HELD)
        self._fresh = TokenBucket(per_minute, per_minute)
        self._late = TokenBucket(min(LATE_BURST, per_minute), 1)
        self._retry_for = retry_for
        self._overflow = 0
        self._retry_at = self._delay = 0

    def add(self, raised: list[Raised]) -> None:
        self._overflow += max(0, len(self.held) + len(raised) - HELD)
        self.held += raised

    def clear(self) -> None:
        self.held.clear()
        self._overflow = 0

    def next(self, now: int) -> Delivery | None:
        """News goes first. More alerts than the pace allows become one summary."""
        if not self.held or now < self._retry_at <= now + LAST_RETRY:  # clocks are set back
            return None
        for bucket in (self._fresh, self._late):
            lane = [r for r in self.held if (r.due < now - MINUTE) == (bucket is self._late)]
            if lane and (tokens := bucket.tokens(now)):
                covers = lane if len(lane) > tokens else lane[:1]
                unlisted = self._overflow if covers[0] is self.held[0] else 0
                return Delivery(summary_of([r.alert for r in covers], unlisted), covers, bucket)
        return None

    def done(self, delivery: Delivery) -> None:
        delivery.bucket.take()
        self._delay = 0
        self._remove(delivery.covers)

    def failed(self, now: int) -> int:
        """Wait longer each time. Returns how many alerts are now too old to be tried again."""
        self._delay = min(LAST_RETRY, max(FIRST_RETRY, 2 * self._delay))
        self._retry_at = now + self._delay
        return self._remove([r for r in self.held if r.raised_at <= now - self._retry_for])

    def _remove(self, these: list[Raised]) -> int:
        count = len(these)
        if these and these[0] is self.held[0]:
            count, self._overflow = count + self._overflow, 0
        gone = set(map(id, these))
        self.held = deque((each for each in self.held if id(each) not in gone), HELD)
        return count
