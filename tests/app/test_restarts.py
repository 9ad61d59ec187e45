"""Stopping, crashing and coming back."""

import signal

import numpy as np
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from support.checkpoints import checkpoint_files, checkpoint_with, frames_passed, newest_checkpoint
from support.crashes import crash_repeatedly
from support.models import export_tiny
from support.pictures import lesson_folder, photo
from support.rig import until


def evolved(rig, *arguments, frames=600):
    daemon = rig.start(*arguments)
    rig.teach(daemon, ["a", "b", "c"])
    rig.send("", rig.frames(frames))
    rig.predictions(frames)
    return daemon


def weights_at_stop(daemon):
    """The weights that a daemon serves, from the checkpoint that it writes as it stops."""
    until(lambda: daemon.status()["partitions"])
    daemon.stop()
    return newest_checkpoint(daemon).weights


def set_offset(rig, offset):
    where = [TopicPartition(rig.topic, 0, offset)]
    request = ConsumerGroupTopicPartitions(f"egzsl-{rig.topic}", where)
    (result,) = rig.admin.alter_consumer_group_offsets([request]).values()
    result.result()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_checkpoints_commits_and_exits_cleanly(rig, number):
    daemon = evolved(rig, "--checkpoint-interval", 3600)

    daemon.stop(number)

    assert frames_passed(newest_checkpoint(daemon)) == 600
    rig.send("", rig.frames(1))
    rig.start()
    rig.predictions(601)
    assert len(rig.read(".predictions")) == 601


@pytest.mark.parametrize("evolve", ["guarded", "paper"])
def test_after_kill_9_it_goes_on_with_the_evolved_weights(rig, evolve):
    daemon = evolved(rig, "--evolve", evolve)
    before = checkpoint_with(daemon, 600).weights
    daemon.kill()

    daemon = rig.start("--evolve", evolve)

    assert daemon.classes() == {"a": 5, "b": 5, "c": 5}
    after = weights_at_stop(daemon)
    assert not np.allclose(before["ema_weights"], before["taught_weights"], rtol=1e-6)
    np.testing.assert_allclose(after["ema_weights"], before["ema_weights"], rtol=1e-4, atol=1e-4)


def test_frames_that_come_again_are_answered_and_not_learned_from(rig):
    before = weights_at_stop(evolved(rig))
    set_offset(rig, 0)

    daemon = rig.start()
    until(lambda: len(rig.read(".predictions")) == 1200)

    assert daemon.metric("egzsl_evolution_seen_frames_total") == 0
    np.testing.assert_allclose(
        weights_at_stop(daemon)["ema_weights"], before["ema_weights"], atol=1e-4
    )


def test_a_handful_of_random_kills_lose_nothing(rig):
    outcome = crash_repeatedly(rig, kills=4, seed=0)

    assert outcome.frames_without_answer == 0
    assert outcome.same_taught_model
    assert outcome.frames_learned_twice == 0


def test_damaged_files_are_set_aside(rig):
    daemon = evolved(rig)
    daemon.stop()
    *_, previous, newest = checkpoint_files(daemon)
    damaged = bytearray(newest.read_bytes())
    damaged[-20] ^= 1
    newest.write_bytes(damaged)
    (daemon.state_dir / "lessons.sqlite").write_bytes(b"garbage" * 1000)

    daemon = rig.start()

    assert f"Going on from checkpoint {previous.stem}" in daemon.log
    assert len(list(daemon.state_dir.rglob("*.damaged-*"))) == 2
    assert daemon.classes() == {"a": 5, "b": 5, "c": 5}


def test_two_daemons_cannot_share_a_state_folder(rig):
    rig.start()

    second = rig.start(wait=False)

    assert second.process.wait(120) == 1
    assert (
        second.log
        == f"Error: another daemon is using {second.state_dir}; give each its own --state-dir\n"
    )


def test_a_state_folder_is_refused_for_another_topic(rig):
    rig.start().stop()

    other = rig.start("--topic", "another", wait=False)

    assert other.process.wait(120) == 1
    assert f"holds the lessons of {rig.topic}.labels, not another.labels" in other.log


def test_pause_and_rollback(rig):
    daemon = evolved(rig)
    earlier = checkpoint_with(daemon, 600)
    rig.send("", rig.frames(600))
    later = checkpoint_with(daemon, 1200)
    assert not np.allclose(later.weights["ema_weights"], earlier.weights["ema_weights"], rtol=1e-6)

    rig.cli("evolution", "pause")
    said = rig.cli("checkpoints", "rollback", earlier.header.id).stdout
    rig.send("", rig.frames(300))
    rig.predictions(1500)

    assert f"checkpoint {earlier.header.id}" in said
    restored = weights_at_stop(daemon)["ema_weights"]
    np.testing.assert_allclose(restored, earlier.weights["ema_weights"], rtol=1e-4, atol=1e-4)
    # A rollback that is ordered while the daemon is down is obeyed too.
    rig.send(".labels", [{"op": "rollback"}])
    weights = weights_at_stop(rig.start())
    np.testing.assert_allclose(weights["ema_weights"], weights["taught_weights"], atol=1e-5)


def test_a_rollback_to_a_checkpoint_that_is_gone_is_refused(rig):
    daemon = evolved(rig)
    before = checkpoint_with(daemon, 600)
    gone = before.header.id + 1

    done = rig.cli("checkpoints", "rollback", gone, check=False)

    assert done.returncode == 1
    assert f"no running replica holds checkpoint {gone}" in done.stderr
    daemon.stop()
    after = weights_at_stop(rig.start())["ema_weights"]
    np.testing.assert_allclose(after, before.weights["ema_weights"], rtol=1e-4, atol=1e-4)
    assert len(rig.read(".dead")) == 1


def test_an_empty_disk_gets_everything_back_after_the_labels_expired(rig, tmp_path):
    daemon = rig.start()
    rig.cli("teach", lesson_folder(tmp_path / "lesson", ["red", "blue"]))
    rig.teach(daemon, ["a", "b", "c"])
    rig.send("", rig.frames(600))
    rig.predictions(600)
    until(lambda: len(daemon.status()["sessions"]) == 2)
    before = weights_at_stop(daemon)
    rig.expire(".labels")

    replacement = rig.start(box="empty")

    assert replacement.classes() == dict.fromkeys(["red", "blue", "a", "b", "c"], 5)
    assert replacement.status()["labels_lost"] == 0
    np.testing.assert_allclose(
        weights_at_stop(replacement)["ema_weights"], before["ema_weights"], rtol=1e-4, atol=1e-4
    )

    other_model = ["--model", export_tiny(tmp_path / "other", seed=1, dimension=48)]
    refusing = rig.start(*other_model, box="another", wait=False)
    assert refusing.process.wait(120) == 1
    assert "15 shots (of 'a', 'b', 'c') were taught as embeddings" in refusing.log

    rig.send(".labels", [{"op": "forget", "class": name} for name in "abc"])
    assert rig.start(*other_model, box="another").classes() == {"red": 5, "blue": 5}
    rig.send("", [photo("blue", 9)])
    assert rig.predictions(601)[-1]["top"][0]["label"] == "blue"


def test_what_expired_unread_is_counted(rig):
    daemon = evolved(rig, frames=10)
    until(lambda: daemon.status()["sessions"])
    daemon.stop()
    rig.send("", rig.frames(7))
    rig.send(".labels", rig.shots(["lost"], 3))
    rig.expire("")
    rig.expire(".labels")
    rig.send("", rig.frames(1))

    daemon = rig.start()

    assert rig.predictions(11)[-1]["offset"] == 17
    assert (daemon.metric("egzsl_frames_expired_total"), daemon.metric("egzsl_labels_lost")) == (
        7,
        3,
    )
    assert "3 labels expired or were lost unread; the model may be partial" in daemon.log


def test_an_offset_past_the_end_starts_again_from_the_beginning(rig):
    rig.send("", rig.frames(5))
    set_offset(rig, 10_000)

    rig.start("--from", "latest")

    assert len(rig.predictions(5)) == 5
