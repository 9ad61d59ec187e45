"""Times as people type them."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta

from egzsl_daemon.errors import UserError
from egzsl_daemon.history.spans import Span

_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_DAYS_BACK = {"today": 0, "yesterday": 1}
_CLOCK = r"(?<![\d:+-])(\d\d?):(\d\d)(?::(\d\d))?"


def parse_time(typed: str, now: datetime) -> Span:
    """Its start and end in milliseconds: 14:02 lasts a minute, and yesterday a day.

    `now` is naive, as are times without an offset. Both are in this machine's zone.
    """
    with suppress(ValueError, OverflowError):
        start, length = _parse(" ".join(typed.lower().split()), now)
        return round(start.timestamp() * 1000), round((start + length).timestamp() * 1000)
    raise UserError(
        f"{typed!r} is not a time; write 14:02, 'yesterday 14:02', '2027-01-31 14:02' or '2h ago'"
    )


def _parse(text: str, now: datetime) -> tuple[datetime, timedelta]:
    instant = timedelta(milliseconds=1)
    if text == "now":
        return now, instant
    if re.fullmatch(r"\d{13}", text):
        return datetime.fromtimestamp(int(text) / 1000), instant
    if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])(?: ago)?", text):
        # Counted in real seconds, since the clocks may have changed meanwhile.
        return datetime.fromtimestamp(now.timestamp() - float(ago[1]) * _UNITS[ago[2]]), instant
    clock = re.search(_CLOCK, text)
    length = timedelta(days=1) if not clock else timedelta(seconds=1 if clock[3] else 60)
    day = re.sub(_CLOCK, "", text, count=1).strip()
    if day in _DAYS_BACK or (clock and not day):
        at = time(*map(int, clock.groups("0"))) if clock else time()  # type: ignore[arg-type]
        return datetime.combine(now - timedelta(days=_DAYS_BACK.get(day, 0)), at), length
    return datetime.fromisoformat(re.sub(r" (\d:)", r" 0\1", text.upper())), length
