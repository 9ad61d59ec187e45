"""Each partition's evolution on the state topic, where replicas and replacement boxes find it."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

import msgspec
from confluent_kafka import Message

from egzsl_daemon.checkpoint.format import Checkpoint
from egzsl_daemon.messages.record import Record
from egzsl_daemon.state.folder import DamagedError
from egzsl_daemon.state.topic import StateTopic

log = logging.getLogger(__name__)

PIECE_BYTES = 800_000  # a covariance matrix alone is over Kafka's default message limit
UNFINISHED_KEPT = 4

Age = tuple[int, int, bool]
"""Epoch, frames and finality: of two copies of a partition, the greater wins."""


class _Piece(msgspec.Struct):
    partition: int
    checkpoint: int
    turn: int
    age: Age
    index: int
    count: int
    data: bytes


class CheckpointChangelog:
    def __init__(self, state: StateTopic, lineage: str) -> None:
        self._state = state
        self._kind = f"evolution/{lineage}"
        self._sent: Counter[int] = Counter()
        self._unfinished: defaultdict[int, dict[int, dict[int, bytes]]] = defaultdict(dict)
        self._arrived: dict[int, tuple[Age, bytes]] = {}
        self._keys: defaultdict[str, set[bytes]] = defaultdict(set)
        """Those in use, by partition and turn."""
        self._lock = threading.Lock()

    def records(self, checkpoint: Checkpoint, partition: int) -> list[Record]:
        header, data = checkpoint.header, checkpoint.only(partition).to_bytes()
        state = header.partitions[partition]
        age = (header.epoch, state.learned.frames, state.final)
        # Two sets of keys take turns, so a crash halfway never overwrites the last whole copy.
        with self._lock:
            turn = self._sent[partition] = self._sent[partition] + 1
            name = f"{partition}/{turn % 2}"
            former_keys = self._keys.pop(name, set())
        parts = [data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES)]
        piece = partial(_Piece, partition, header.id, turn, age)
        records = [
            self._state.record(self._kind, f"{name}/{index}", piece(index, len(parts), part))
            for index, part in enumerate(parts)
        ]
        surplus = former_keys - {record.key for record in records}
        return records + [self._state.tombstone(key) for key in sorted(surplus)]

    def absorb(self, messages: list[Message]) -> None:
        for message in messages:
            if not self._state.holds(message, self._kind):
                continue
            piece, key = self._state.body(message, _Piece), message.key() or b""
            with self._lock:
                keys = self._keys[b"/".join(key.split(b"/")[-3:-1]).decode(errors="replace")]
                (keys.discard if piece is None else keys.add)(key)
            if piece is None:
                continue
            unfinished = self._unfinished[piece.partition]
            parts = unfinished.setdefault(piece.checkpoint, {})
            parts[piece.index] = piece.data
            if len(parts) == piece.count:
                del unfinished[piece.checkpoint]
                whole = b"".join(data for _, data in sorted(parts.items()))
                with self._lock:
                    self._sent[piece.partition] = max(piece.turn, self._sent[piece.partition])
                    held = self._arrived.get(piece.partition)
                    if held is None or piece.age >= held[0]:
                        self._arrived[piece.partition] = (piece.age, whole)
            elif len(unfinished) > UNFINISHED_KEPT:
                del unfinished[next(iter(unfinished))]

    def newest_epoch(self, up_to: int) -> int:
        with self._lock:
            return max((age[0] for age, _ in self._arrived.values() if age[0] <= up_to), default=0)

    def take(self, epoch: int, age_of: Callable[[int], Age]) -> list[Checkpoint]:
        """Copies that are newer than ours. Those of a rollback we have yet to read stay here."""
        if not self._arrived:
            return []
        with self._lock:
            due = [p for p, (age, _) in self._arrived.items() if age[0] <= epoch]
            arrived = {partition: self._arrived.pop(partition) for partition in due}
        newer = []
        for partition, (age, data) in arrived.items():
            if age > age_of(partition):
                try:
                    newer.append(Checkpoint.from_bytes(data, self._state.topic.name))
                except DamagedError as error:
                    log.warning("Ignoring a damaged copy of partition %d: %s", partition, error)
        return newer
