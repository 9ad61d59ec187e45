"""The replay buffer: a bounded sample of the distinct scenes seen lately.

Frames, unlike running sums, can be labelled again after a lesson, and replicas pool them by union.
"""

import math
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.model.linear import unit

CAPACITY = 4_096
LEAST_RATE = 1 / 32

_STAMP, _PARTITION, _CAMERA = range(3)


class ReplayBuffer:
    def __init__(self, dimension: int) -> None:
        self._x = np.empty((2 * CAPACITY, dimension), np.float32)
        self._tags = np.empty((2 * CAPACITY, 3), np.int64)
        self._size = 0
        self.admitted: Counter[int] = Counter()
        """How many frames each partition has ever put in."""

    def __len__(self) -> int:
        return self._size

    @property
    def x(self) -> Floats:
        """Oldest first."""
        return self._x[: self._size]

    @property
    def cameras(self) -> NDArray[np.int64]:
        return self._tags[: self._size, _CAMERA]

    @property
    def rate(self) -> float:
        """The share of frames admitted: reservoir sampling, with a floor so as to follow change."""
        return max(LEAST_RATE, math.exp(min(0, 1 - self.admitted.total() / CAPACITY)))

    def offer(self, x: Floats, cameras: Sequence[str], partition: int, same: float) -> int:
        """Admit a sample of up to CAPACITY frames, and say how many.

        A frame within squared distance `same` of one that is held is a parked scene, and stays out.
        """
        rows = np.flatnonzero(_lottery(x) < self.rate)
        frames = _decode(_encode(x[rows]))
        fresh = self._fresh(frames, 1 - same / 2)
        start, end = self._size, self._size + len(fresh)
        clock = self._tags[start - 1, _STAMP] + 1 if start else 0
        self._x[start:end] = frames[fresh]
        self._tags[start:end, _STAMP] = clock + np.arange(len(fresh))
        self._tags[start:end, _PARTITION] = partition
        names = (cameras[row].encode(errors="replace") for row in rows[fresh])
        self._tags[start:end, _CAMERA] = [zlib.crc32(name) for name in names]
        self._size = end
        self.admitted[partition] += len(fresh)
        return len(fresh)

    def trim(self) -> None:
        """Forget the oldest frames beyond the capacity."""
        self._keep_newest(self.x, self._tags[: self._size])

    def export(self, partition: int) -> dict[str, NDArray[Any]]:
        rows = np.flatnonzero(self._tags[: self._size, _PARTITION] == partition)
        return {
            "frames": _encode(self._x[rows]),
            "stamps": self._tags[rows, _STAMP],
            "cameras": self._tags[rows, _CAMERA],
            "admitted": np.array([self.admitted[partition]]),
        }

    def replace(self, exports: Mapping[int, Mapping[str, NDArray[Any]]]) -> None:
        others = np.flatnonzero(~np.isin(self._tags[: self._size, _PARTITION], list(exports)))
        x, tags = [self._x[others]], [self._tags[others]]
        for partition, arrays in exports.items():
            stamps = arrays["stamps"]
            x.append(_decode(arrays["frames"]))
            tags.append(np.stack([stamps, np.full_like(stamps, partition), arrays["cameras"]], 1))
            self.admitted[partition] = int(arrays["admitted"][0])
        self._keep_newest(np.concatenate(x), np.concatenate(tags))

    def _keep_newest(self, x: Floats, tags: NDArray[np.int64]) -> None:
        rows = np.lexsort((tags[:, _PARTITION], tags[:, _STAMP]))[-CAPACITY:]
        self._size = len(rows)
        self._x[: self._size], self._tags[: self._size] = x[rows], tags[rows]

    def _fresh(self, frames: Floats, cosine: float) -> Indexes:
        """The rows that repeat neither a held frame nor an earlier fresh row."""
        rows = np.flatnonzero((self.x @ frames.T).max(axis=0, initial=-1) < cosine)
        repeats = np.tril(frames[rows] @ frames[rows].T >= cosine, -1)
        fresh = np.ones(len(rows), bool)
        for row in np.flatnonzero(repeats.any(axis=1)):
            fresh[row] = not (repeats[row] & fresh).any()
        return rows[fresh]


def _lottery(x: Floats) -> NDArray[np.float64]:
    """A number from 0 to 1 that depends on the frame alone, so a replay draws the same."""
    bits = np.ascontiguousarray(x, np.float32).view(np.uint32).sum(axis=1, dtype=np.uint64)
    return np.asarray(bits * np.uint64(0x9E3779B97F4A7C15) / 2**64, np.float64)


def _encode(x: Floats) -> NDArray[np.int8]:
    """A byte a number. Frames are held as they decode, so a checkpoint restores them exactly."""
    return np.asarray(np.rint(x * (127 / np.abs(x).max(axis=1, keepdims=True))), np.int8)


def _decode(codes: NDArray[np.int8]) -> Floats:
    return unit(codes.astype(np.float32))
