"""A checkpoint of evolution, and its form as a safetensors file."""

import zlib
from dataclasses import dataclass

import msgspec
import numpy as np
import safetensors.numpy

from egzsl_daemon.messages.outputs import AnswerStatus, ObjectEvent
from egzsl_daemon.state.folder import FORMAT, DamagedError, check_format


@dataclass(frozen=True)
class Shard:
    """What was learned from one partition. The arrays are finite and ready for safetensors."""

    class_ids: tuple[str, ...]
    arrays: dict[str, np.ndarray]


class LearnedOffset(msgspec.Struct):
    """How far a partition has been learned from, so that no frame counts twice."""

    topic_id: str = ""
    next_offset: int = 0
    frames: int = 0
    """Only ever grows, so it tells which of two copies of a partition is the newer."""


class ParkedState(msgspec.Struct, array_like=True):
    """An object that stood still, so that its track can go on after a restart."""

    told: ObjectEvent
    """Its last event, but with the box and the frame that it was last seen in."""
    hash: bytes


class CameraState(msgspec.Struct, array_like=True):
    name: str
    answered_at: float
    changed_at: float
    checksum: int
    settled: dict[str, tuple[str | None, bool]]
    """By region: the label, and whether it is sure that no event followed this checkpoint."""
    statuses: dict[str, AnswerStatus | None] = {}
    """The settled ones, by region. Format 1 lacks this field and those after it."""
    silent: bool = False
    frames: int = 0
    gap: float = 0.0
    parked: list[ParkedState] = []


class PartitionState(msgspec.Struct):
    learned: LearnedOffset = msgspec.field(name="reach")
    cameras: list[CameraState]
    final: bool
    """Its owner was giving the partition up."""
    class_ids: tuple[str, ...] | None = None


class Header(msgspec.Struct):
    id: int
    """When it was taken, in milliseconds."""
    model: str
    fingerprint: str
    epoch: int
    partitions: dict[int, PartitionState]


@dataclass(frozen=True)
class Checkpoint:
    header: Header
    shards: dict[int, Shard]
    weights: dict[str, np.ndarray]
    """The EMA and taught weights, for inspection. A restart solves for them from the shards."""

    def only(self, partition: int) -> Checkpoint:
        states = {partition: self.header.partitions[partition]}
        shards = {partition: self.shards[partition]} if partition in self.shards else {}
        return Checkpoint(msgspec.structs.replace(self.header, partitions=states), shards, {})

    def to_bytes(self) -> bytes:
        tensors = dict(self.weights)
        for partition, shard in self.shards.items():
            tensors |= {f"{partition}/{name}": array for name, array in shard.arrays.items()}
        tensors = {name: np.asarray(array, order="C") for name, array in tensors.items()}
        header = msgspec.json.encode(self.header).decode()
        metadata = {"format": str(FORMAT), "header": header}
        return safetensors.numpy.save(tensors, metadata | {"crc32": _checksum(metadata, tensors)})

    @classmethod
    def from_bytes(cls, data: bytes, source: object) -> Checkpoint:
        try:
            # The library reads metadata from files only. It follows an eight-byte length.
            length = int.from_bytes(data[:8], "little")
            metadata = msgspec.json.decode(data[8 : 8 + length])["__metadata__"]
            tensors = safetensors.numpy.load(data)
            if _checksum(metadata, tensors) != metadata["crc32"]:
                raise DamagedError("its checksum is wrong")
            check_format(int(metadata["format"]), source)
            header = msgspec.json.decode(metadata["header"], type=Header)
        except (ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise DamagedError(str(error)) from error
        shards = {
            partition: Shard(state.class_ids, _under(f"{partition}/", tensors))
            for partition, state in header.partitions.items()
            if state.class_ids is not None
        }
        return cls(header, shards, {k: v for k, v in tensors.items() if "/" not in k})


def _under(prefix: str, tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _checksum(metadata: dict[str, str], tensors: dict[str, np.ndarray]) -> str:
    """The same in every format, so that a newer file is not taken for a damaged one."""
    checksum = zlib.crc32(f"{metadata['format']} {metadata['header']}".encode())
    for name, array in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.tobytes(), checksum)
    return f"{checksum:08x}"
