import numpy as np
import pytest
from confluent_kafka import Message
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from egzsl_daemon.checkpoint.changelog import CheckpointChangelog
from egzsl_daemon.checkpoint.format import (
    CameraState,
    Checkpoint,
    Header,
    LearnedOffset,
    PartitionState,
    Shard,
)
from egzsl_daemon.checkpoint.store import HOUR, CheckpointStore, retained
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.topics import Topics
from egzsl_daemon.state.folder import DamagedError
from egzsl_daemon.state.topic import StateTopic


def checkpoint(id=1, frames=1, epoch=0, names=("a",), tensors=None):
    shard = Shard(tuple(names), tensors or {"sums": np.full((768, 768), frames, np.float32)})
    cameras = [CameraState(name, 1.0, 2.0, 3, {"": (name, True)}) for name in names]
    state = PartitionState(LearnedOffset("topic", frames, frames), cameras, False, shard.class_ids)
    return Checkpoint(Header(id, "m/1", "print", epoch, {4: state}), {4: shard}, {})


def pool():
    return CheckpointChangelog(
        StateTopic.of_group(KafkaConfig(Cluster("unused:1"), Topics.named("t"), "g")), "lineage"
    )


def as_messages(records):
    return [Message(key=record.key, value=record.value) for record in records]


TENSORS = arrays(
    st.sampled_from(["float16", "float32", "float64", "int64"]),
    array_shapes(min_dims=0, min_side=0),
)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text(), max_size=4), st.dictionaries(st.sampled_from("abc"), TENSORS, min_size=1)
)
def test_a_checkpoint_comes_back_as_it_was_written(names, tensors):
    written = checkpoint(names=names, tensors={name: array.T for name, array in tensors.items()})

    read = Checkpoint.from_bytes(written.to_bytes(), "test")

    assert (read.header, read.shards[4].class_ids) == (written.header, tuple(names))
    assert read.shards[4].arrays.keys() == tensors.keys()
    for name, array in tensors.items():
        np.testing.assert_array_equal(read.shards[4].arrays[name], array.T, strict=True)


def test_no_truncation_or_flipped_bit_goes_unnoticed():
    written = checkpoint(tensors={"sums": np.arange(4.0)})
    data = written.to_bytes()

    for index in range(len(data)):
        with pytest.raises(DamagedError):
            Checkpoint.from_bytes(data[:index], "test")
        flipped = bytearray(data)
        flipped[index] ^= 1
        with pytest.raises(DamagedError):
            Checkpoint.from_bytes(bytes(flipped), "test")


def test_a_newer_format_is_refused_and_left_in_place(tmp_path, monkeypatch):
    path = tmp_path / "1.safetensors"
    monkeypatch.setattr("egzsl_daemon.checkpoint.format.FORMAT", 9)
    path.write_bytes(checkpoint().to_bytes())

    with pytest.raises(UserError, match="format 9"):
        CheckpointStore(tmp_path).newest()
    assert path.exists()


def test_pruning_keeps_recent_hourly_and_daily_checkpoints():
    kept = []
    for now in range(0, 40 * 24 * HOUR, HOUR // 6):
        kept = sorted(retained([*kept, now]))

    ages = [(now - id) / HOUR for id in kept]
    assert len(kept) <= 25
    assert sum(age < 1 for age in ages) >= 5
    assert sum(1 < age < 6 for age in ages) == 5
    assert 13 * 24 < max(ages) < 14 * 24


def test_a_shared_checkpoint_fits_default_limits_and_survives_a_crash_halfway():
    sender, receiver = pool(), pool()
    whole, torn = (sender.records(checkpoint(id, frames=id), 4) for id in (1, 2))
    compacted = {record.key: record for record in whole + torn[:-1]}

    receiver.absorb(as_messages(compacted.values()))

    assert len(whole) > 1
    assert max(len(record.value) for record in whole) < 900_000
    (taken,) = receiver.take(0, lambda _: (0, 0, False))
    assert (taken.shards[4].arrays["sums"] == 1).all()


def test_a_checkpoint_that_has_shrunk_leaves_no_pieces_behind():
    first, restarted, topic = pool(), pool(), {}
    for id in (1, 2):
        topic |= {record.key: record for record in first.records(checkpoint(id, frames=id), 4)}
    restarted.absorb(as_messages(topic.values()))
    assert len(topic) > 2

    for id in (3, 4):
        small = checkpoint(id, frames=id, tensors={"sums": np.ones(1)})
        topic |= {record.key: record for record in restarted.records(small, 4)}

    assert sum(record.value is not None for record in topic.values()) == 2


def test_a_checkpoint_that_is_only_unreadable_is_not_set_aside(tmp_path, monkeypatch):
    def refuse(_):
        raise PermissionError(13, "Permission denied")

    CheckpointStore(tmp_path).add(checkpoint())
    monkeypatch.setattr("pathlib.Path.read_bytes", refuse)

    with pytest.raises(UserError, match="Permission denied"):
        CheckpointStore(tmp_path).newest()
    assert [path.name for path in tmp_path.iterdir()] == ["1.safetensors"]


def test_only_newer_copies_of_the_current_epoch_are_taken():
    shared = pool()
    shared.absorb(as_messages(shared.records(checkpoint(frames=5), 4)))
    assert shared.take(0, lambda _: (0, 9, False)) == []

    shared.absorb(as_messages(shared.records(checkpoint(frames=99), 4)))
    assert shared.take(7, lambda _: (7, 0, False)) == []

    shared.absorb(as_messages(shared.records(checkpoint(epoch=8), 4)))
    assert shared.take(7, lambda _: (7, 0, False)) == []
    assert len(shared.take(8, lambda _: (8, 0, False))) == 1
