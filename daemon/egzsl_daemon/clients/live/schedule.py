"""Which frames of a live stream to send, by their time of arrival. Cameras' clocks lie."""

import math

LEEWAY = 0.25
"""How far a frame may be from its due time, as a share of the period."""
NUDGE = 0.02
"""How far the due times move towards the key frames in one period, as a share of it."""
FIRST_KEY_PERIODS = 2
"""Until a camera has shown its interval, the next key frame is expected within this many."""


class Schedule:
    """One frame a period: within the leeway, the one that is cheapest to decode.

    That is a key frame, which needs no other. Failing one it is the earliest, since a frame needs
    all those back to the last key frame.
    """

    def __init__(self, fps: float) -> None:
        self.period = 1 / fps
        self._leeway = LEEWAY * self.period
        self._due: float | None = None
        self._keys = 0
        self._key_at = -math.inf
        self._key_interval = math.inf
        self._nudged = False

    def note_key_frame(self, now: float) -> None:
        self._keys += 1
        self._key_interval, self._key_at = now - self._key_at, now
        # Key frames that come more often are within the leeway whatever the due times are.
        if self._due is not None and not self._nudged and self._key_interval > 2 * self._leeway:
            # The first one came late or early, in the burst with which a connection begins.
            most = self.period * (0.5 if self._keys <= 2 else NUDGE)
            self._due += max(-most, min(most, math.remainder(now - self._due, self.period)))
            self._nudged = True

    def is_due(self, now: float, key_frame: bool) -> bool:
        if self._due is None or now >= self._due + self._leeway:
            return True
        return now >= self._due - self._leeway and (key_frame or not self.awaits_key_frame(now))

    def note_taken(self, now: float) -> None:
        # A late frame is made up for, and a stall is not. A host that fell behind goes on from a
        # key frame, so this also puts it in step with them.
        due = now if self._due is None or now - self._due >= self.period else self._due
        self._due, self._nudged = max(due + self.period, now + 2 * self._leeway), False

    def awaits_key_frame(self, now: float) -> bool:
        """Whether another key frame is expected before the next frame has to be taken."""
        if self._keys < 2:
            return now < self._key_at + FIRST_KEY_PERIODS * self.period + self._leeway
        expected = self._key_at + self._key_interval
        # Some cameras send fewer key frames while nothing moves.
        return self._due is not None and now - self._leeway < expected <= self._due + self._leeway
