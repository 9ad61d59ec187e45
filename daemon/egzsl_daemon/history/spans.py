"""Stretches of time, as sorted lists of a first and a last millisecond."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from operator import itemgetter

from egzsl_daemon.history.database import FOREVER

Span = tuple[int, int]


def union(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for first, last in sorted(spans):
        if joined and first <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(last, joined[-1][1])
        else:
            joined.append((first, last))
    return joined


def within(spans: list[Span], first: int, last: int) -> Iterator[Span]:
    """The parts of `spans` between two times. A mere touch counts only if the two are equal."""
    for index in range(bisect_left(spans, first, key=itemgetter(1)), len(spans)):
        start, end = max(first, spans[index][0]), min(last, spans[index][1])
        if start > end:
            return
        if start < last or first == last:
            yield start, end


def intersection(these: Iterable[Span], those: list[Span]) -> list[Span]:
    return [part for first, last in these for part in within(those, first, last)]


def unpaused(switches: Iterable[tuple[int, bool]]) -> list[Span]:
    """All time but that from each pause to the next resumption."""
    spans = [(-FOREVER, FOREVER)]
    for time, paused in switches:
        first, last = spans[-1]
        if paused and last == FOREVER:
            spans[-1] = first, time
        elif not paused and last < FOREVER:
            spans.append((time, FOREVER))
    return spans
