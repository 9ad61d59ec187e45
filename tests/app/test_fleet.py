"""Several replicas in one consumer group."""

import signal

import numpy as np
import pytest

from support.checkpoints import checkpoint_with, frames_passed, newest_checkpoint
from support.rig import Rig, until


@pytest.fixture
def fleet(broker, tmp_path, tiny_model):
    with Rig(broker, tmp_path, tiny_model, partitions=3) as rig:
        yield rig


def share(*replicas):
    def shared():
        owned = [replica.status()["partitions"] for replica in replicas]
        return all(owned) and sum(map(len, owned)) == 3

    until(shared)


def send_to_all(rig, count):
    for partition in range(3):
        rig.send("", rig.frames(count, camera=f"cam-{partition}"), partition=partition)


def base(replica):
    return replica.status()["model_version"].split("-")[0], replica.classes()


def test_replicas_pool_evolution_and_all_obey_the_log(fleet):
    replicas = [fleet.start(box=f"box-{number}", wait=False) for number in range(2)]
    fleet.teach(replicas[0].ready(), ["a", "b", "c", "d"])
    replicas.append(fleet.start(box="latecomer"))
    share(*replicas)
    send_to_all(fleet, 300)

    pooled = [checkpoint_with(replica, 900).weights for replica in replicas]

    assert [replica.status()["frames"] for replica in replicas] == [300] * 3
    assert not np.allclose(pooled[0]["ema_weights"], pooled[0]["taught_weights"], rtol=1e-6)
    for weights in pooled[1:]:
        np.testing.assert_allclose(
            weights["ema_weights"], pooled[0]["ema_weights"], rtol=1e-3, atol=1e-3
        )

    fleet.cli("classes", "forget", "d")
    fleet.cli("checkpoints", "rollback", "none")
    for replica in replicas:
        until(lambda each=replica: newest_checkpoint(each).header.epoch)
        assert replica.status()["evolution_frames"] == 0
        assert base(replica) == (base(replicas[0])[0], {"a": 5, "b": 5, "c": 5})


def test_a_rollback_takes_every_replica_to_the_one_checkpoint(fleet):
    holder, follower = fleet.start(box="holder", wait=False), fleet.start(box="follower")
    fleet.teach(holder.ready(), ["a", "b", "c"])
    share(holder, follower)
    send_to_all(fleet, 100)
    wanted = checkpoint_with(holder, 300)
    (path,) = holder.state_dir.glob(f"checkpoints/*/{wanted.header.id}.*")
    kept = path.read_bytes()
    send_to_all(fleet, 200)
    for replica in (holder, follower):
        checkpoint_with(replica, 900)
    path.write_bytes(kept)  # it may have been pruned

    fleet.cli("checkpoints", "rollback", wanted.header.id)

    def is_back(replica):
        now = newest_checkpoint(replica).weights["ema_weights"]
        return np.allclose(now, wanted.weights["ema_weights"], rtol=1e-3, atol=1e-3)

    until(lambda: is_back(holder) and is_back(follower))
    assert fleet.read(".dead") == []


def test_replicas_join_freeze_die_and_leave_under_load(fleet):
    steady, frozen = fleet.start(box="steady", wait=False), fleet.start(box="frozen")
    fleet.teach(steady.ready(), ["a", "b", "c"])
    share(steady, frozen)
    sent = 0

    def load_until(condition):
        def loaded():
            nonlocal sent
            send_to_all(fleet, 20)
            sent += 60
            return condition()

        until(loaded)

    def alone():
        return steady.status()["partitions"] == [0, 1, 2]

    load_until(lambda: frozen.status()["frames"])
    frozen.process.send_signal(signal.SIGSTOP)
    load_until(alone)
    frozen.process.send_signal(signal.SIGCONT)
    load_until(lambda: not alone())
    frozen.kill()
    load_until(alone)
    leaver = fleet.start(box="leaver", wait=False)
    load_until(lambda: leaver.status()["frames"])
    leaver.stop()
    load_until(alone)

    assert len(fleet.predictions(sent)) == sent
    steady.stop()
    assert 0.5 * sent < frames_passed(newest_checkpoint(steady)) <= sent
