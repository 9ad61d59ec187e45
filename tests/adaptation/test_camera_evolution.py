import numpy as np
import pytest

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.model.linear import unit
from support.patch_world import PatchWorld


@pytest.fixture
def world():
    """After the lesson, the things come to look somewhat different."""
    world = PatchWorld()
    for thing in (0, 1):
        world.add_shots(thing, "gate", thing)
    world.things[:2] = unit(world.things[:2] + 0.7 * world.things[2:4])
    return world


def watch(learner, world, things):
    for index, thing in enumerate(things):
        x, views = world.views(1, "gate", thing)
        learner.learn(x, learner.answer(x, None, views), ["gate"], index // 2 % 2)


def leads(learner, frames):
    x, views = frames
    return np.array([np.ptp(each.logits) for each in learner.answer(x, None, views).by_camera])


def test_a_head_follows_its_classes_and_comes_back_from_shards(world):
    learner, frames = Learner(world.lesson()), world.views(10, "gate", 0)
    taught = leads(learner, frames)
    watch(learner, world, [0, 1] * 40)
    restored = Learner(world.lesson())

    restored.import_shards({p: learner.export_shard(p) for p in learner.partitions})

    assert (leads(learner, frames) > taught).all()
    np.testing.assert_allclose(leads(restored, frames), leads(learner, frames), 1e-4)
    learner.reset()
    np.testing.assert_array_equal(leads(learner, frames), taught)


@pytest.mark.parametrize(("evolve", "things"), [("off", [0, 1] * 20), ("guarded", [0] * 40)])
def test_nothing_moves_without_evolution_or_on_a_stream_of_one_class(world, evolve, things):
    learner, frames = Learner(world.lesson(), evolve), world.views(10, "gate", 0)
    taught = leads(learner, frames)

    watch(learner, world, things)

    np.testing.assert_array_equal(leads(learner, frames), taught)


def test_what_a_head_gained_outlasts_another_cameras_lesson_but_not_its_own(world):
    learner, frames = Learner(world.lesson()), world.views(10, "gate", 0)
    watch(learner, world, [0, 1] * 40)
    evolved = learner.answer(frames[0], None, frames[1]).scores[:, 0]

    world.add_shots(2, "hall", 4)
    learner.adopt(world.lesson())
    np.testing.assert_allclose(learner.answer(frames[0], None, frames[1]).scores[:, 0], evolved)

    world.add_shots(0, "gate", 0)
    learner.adopt(base := world.lesson())
    np.testing.assert_array_equal(leads(learner, frames), leads(Learner(base), frames))
