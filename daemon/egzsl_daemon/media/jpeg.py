"""Whether a JPEG is whole depends on its data, not on its end marker.

libjpeg takes the marker as leave to paint all that is missing grey. Without the marker it stops
a few bytes early, since it reads ahead.
"""

import re
from collections.abc import Iterator

from egzsl_daemon.errors import BadInputError

_START, _END = b"\xff\xd8", b"\xff\xd9"
_READ_AHEAD = bytes(16)
_SCAN = 0xDA
_HUFFMAN_SEQUENTIAL, _PROGRESSIVE = (0xC0, 0xC1), (0xC2, 0xCA)
_LAST_COEFFICIENT = 63
# Not a stuffed zero, a restart marker or padding.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")


def strictly_ended(data: bytes) -> bytes:
    """A JPEG, ended so that it decodes only if it is whole. Other data stays as it is."""
    if not data.startswith(_START):
        return data
    kind, components = 0, 0
    finished: set[int] = set()
    for marker, body, after in _segments(data):
        if marker in _HUFFMAN_SEQUENTIAL + _PROGRESSIVE and len(body) > 5:
            kind, components = marker, body[5]
        elif marker == _SCAN and kind and len(body) > 5:
            if kind in _HUFFMAN_SEQUENTIAL and body[0] == components:
                return _without_end(data, after) + _READ_AHEAD
            last, lowest_bit = body[-2], body[-1] & 0x0F
            if kind in _HUFFMAN_SEQUENTIAL or (last == _LAST_COEFFICIENT and lowest_bit == 0):
                finished.update(body[1:-3:2])
    # A picture of several scans shows nothing until the marker, so here the scans are counted.
    # A cut within the last one costs only the finest detail.
    if len(finished) < components and kind in _PROGRESSIVE:
        raise BadInputError("the picture is damaged or cut short: its last scans are missing")
    return data + _END if finished and len(finished) >= components else data


def _without_end(data: bytes, scan: int) -> bytes:
    """Padding or a second picture may follow the marker. Searching is the slow way."""
    end = len(data) - 2 if data.endswith(_END) else data.find(_END, scan)
    return data if end < 0 else data[:end]


def _segments(data: bytes) -> Iterator[tuple[int, bytes, int]]:
    """Each one's marker, its body, and where it ends."""
    place = len(_START)
    while (found := _MARKER.search(data, place)) and found[0] != _END:
        start = found.end()
        place = start + int.from_bytes(data[start : start + 2])
        yield found[0][1], data[start + 2 : place], place
