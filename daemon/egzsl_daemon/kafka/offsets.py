"""Which offsets of the frames topic have been read, have been answered, and may be committed."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from egzsl_daemon.kafka.producer import Receipt


@dataclass(slots=True)
class _Offsets:
    """Each is the first offset that has not got this far."""

    answered: int
    handed_out: int
    read: int
    """Past `handed_out` where transaction markers, aborted records or expired frames follow."""


class OffsetTracker:
    """Good for one topic id: a topic that is made again starts its offsets anew."""

    def __init__(self) -> None:
        self._partitions: dict[int, _Offsets] = {}
        self._unacknowledged: deque[tuple[Receipt, dict[int, int]]] = deque()
        self._ends: dict[int, int] = {}
        self._furthest: dict[int, int] = {}  # outlives a release, which deleting the topic causes

    def start(self, partition: int, offset: int) -> None:
        self._partitions[partition] = _Offsets(offset, offset, offset)
        self._furthest[partition] = offset

    def read(self, partition: int, offset: int, *, at_end: bool) -> range:
        """Note a frame, or the partition's end, and return the offsets that were passed over."""
        if partition not in self._partitions:
            self.start(partition, offset)
        known = self._partitions[partition]
        gap, idle = range(known.read, offset), known.answered == known.read
        if not at_end:
            known.read = known.handed_out = offset + 1
        else:
            known.read = offset
            if idle:
                self.answered(Receipt(), {partition: offset})
        return gap

    def answered(self, receipt: Receipt, next_offsets: Mapping[int, int]) -> None:
        offsets = {}
        for partition in next_offsets.keys() & self._partitions.keys():
            known, offset = self._partitions[partition], next_offsets[partition]
            known.answered = known.read if offset == known.handed_out else offset
            offsets[partition] = known.answered
            self._furthest[partition] = max(known.answered, self._furthest[partition])
        self._unacknowledged.append((receipt, offsets))

    def take_acknowledged(self) -> dict[int, int]:
        """The offsets that have become safe to commit."""
        offsets: dict[int, int] = {}
        while self._unacknowledged and not self._unacknowledged[0][0].outstanding:
            offsets |= self._unacknowledged.popleft()[1]
        return offsets

    def release(self, partitions: set[int]) -> None:
        for partition in partitions:
            self._partitions.pop(partition, None)
            for _, offsets in self._unacknowledged:
                offsets.pop(partition, None)

    def note_ends(self, ends: Mapping[int, int]) -> None:
        """`ends` are known to be of this topic id, which those of a fetch are not."""
        self._ends = {p: end for p, end in ends.items() if p in self._partitions}

    def lag(self, partition: int, fetched_end: int) -> int:
        known = self._partitions.get(partition)
        end = max(fetched_end, self._ends.get(partition, 0))  # a paused consumer fetches nothing
        return max(0, end - known.answered) if known else 0

    def never_answered(self) -> int:
        """Frames that the topic is known to have held, and that have had no answer."""
        return sum(max(0, end - self._furthest[p]) for p, end in self._ends.items())
