from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load, save

from egzsl_daemon.adaptation.config import AdaptationConfig
from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.adaptation.replay_buffer import CAPACITY
from egzsl_daemon.adaptation.residual import Residual
from egzsl_daemon.checkpoint.format import Shard
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.linear import Linear, unit
from support.world import World, feed


def kept(progress):
    return sum(each.kept for each in progress)


def stored(learner, partitions=None):
    learner.refit()
    shards = {p: learner.export_shard(p) for p in partitions or learner.partitions}
    return {p: Shard(shard.class_ids, load(save(shard.arrays))) for p, shard in shards.items()}


@pytest.mark.parametrize("shots", [0, [3] * 10 + [0] * 10, 3])
def test_it_gains_from_every_start(shots):
    world = World(classes=20, sense=0.7)
    learner = Learner(world.teach(shots))
    feed(learner, world.stream(2000)[0])
    frozen, evolved = world.accuracy(learner)
    assert evolved > frozen + 0.03
    summary = learner.summary()
    assert summary["frames"] > 1500 and not summary["rolled_back"]
    assert all(facts["moved"] > 0 for facts in summary["classes"].values())


def test_a_narrow_stream_helps_its_classes_and_spares_the_absent():
    world = World(classes=40, sense=0.8)
    learner = Learner(world.teach(0))
    feed(learner, world.stream(2000, range(4))[0])
    frozen, evolved = world.accuracy(learner, range(4))
    assert evolved > frozen + 0.01
    frozen, evolved = world.accuracy(learner, range(4, 40))
    assert evolved > frozen - 0.02


def test_classes_that_really_are_common_are_not_balanced_away():
    world = World(classes=40, sense=0.9, noise=0.9)
    zipf = np.repeat(np.arange(40), 40 // np.arange(1, 41))
    learner = Learner(world.teach(0))
    feed(learner, world.stream(2000, zipf)[0])
    frozen, evolved = world.accuracy(learner, zipf)
    assert evolved > frozen + 0.015


def test_nothing_is_built_on_meaningless_names():
    world = World(classes=6, sense=0, noise=0.3)
    learner = Learner(world.teach(0))
    x, _ = world.stream(2000)
    assert kept(feed(learner, x)) > 500
    answers = learner.answer(x)
    assert np.mean(answers.top[:, 0] == answers.frozen) > 0.97


def test_evolution_that_fails_the_held_out_shots_is_rolled_back_with_one_event():
    world = World(classes=20, sense=0.8)
    learner = Learner(world.teach([10] * 10 + [0] * 10))
    world.betray_the_shots()
    progress = [*feed(learner, world.stream(1000)[0]), learner.refit(), learner.refit()]
    reasons = [each.rolled_back for each in progress if each.rolled_back]
    assert len(reasons) == 1 and "held-out shots fell" in reasons[0]
    assert learner.summary()["rolled_back"]
    assert np.array_equal(learner.weights, learner.base.weights)


@pytest.mark.parametrize("batch", [1, 500])
def test_a_parked_scene_counts_once_even_when_it_returns(batch):
    world = World()
    learner = Learner(world.teach(5))
    x, _ = world.stream(20)
    scenes = x[learner.answer(x).known & (learner.answer(x).in_distribution > 1)][:2]
    flicker = unit(scenes[np.arange(600) // 100 % 2] + 0.03 * world.directions(600))
    assert kept(feed(learner, flicker, batch)) == 2


def test_unknown_background_and_overruled_frames_are_not_learned_from():
    world = World(classes=3, noise=0.3)
    learner = Learner(world.teach(10, background=[1]))
    assert kept(feed(learner, World(seed=1).stream(300)[0])) == 0
    assert kept(feed(learner, world.stream(300, [1])[0])) == 0
    x, _ = world.stream(100, [0])
    answers = learner.answer(x, np.tile([False, False, True], (100, 1)))
    assert not answers.known.any()
    assert learner.learn(x, answers, ["camera"] * 100, 0).kept == 0


def test_the_batch_size_does_not_change_what_is_learned():
    world = World()
    base, (x, _) = world.teach(3), world.stream(700)
    weights = []
    for batch in (1, 33, 500):
        learner = Learner(base)
        feed(learner, x, batch)
        learner.refit()
        weights.append(learner.weights)
    assert np.allclose(weights[0], weights[1]) and np.allclose(weights[0], weights[2])


@pytest.mark.parametrize("evolve", ["guarded", "paper"])
@pytest.mark.parametrize("partitions", [1, 64])
def test_shards_restore_the_same_weights(evolve, partitions):
    world = World()
    base = world.teach(3)
    learner, restored = Learner(base, evolve), Learner(base, evolve)
    for partition in range(partitions):
        feed(learner, world.stream(130)[0], partition=partition)
    shards = stored(learner)
    for _ in range(2):  # A shard replaces its partition, and is never added to it.
        restored.import_shards(shards)
        assert np.array_equal(restored.weights, learner.weights)
    assert restored.partitions == set(range(partitions))
    assert not np.allclose(learner.weights, base.weights)

    for mode in {"guarded", "paper", "off"} - {evolve}:
        other = Learner(base, mode)
        other.import_shards(shards)
        assert not other.partitions and np.array_equal(other.weights, base.weights)
    learner.reset()
    assert not learner.partitions and np.array_equal(learner.weights, base.weights)


def test_three_replicas_end_within_a_point_of_one_learner():
    world = World(classes=20, sense=0.7)
    base = world.teach(0)
    single, replicas = Learner(base), [Learner(base) for _ in range(3)]
    for _ in range(4):
        for partition, replica in enumerate(replicas):
            x, _ = world.stream(600)
            feed(replica, x, partition=partition)
            feed(single, x, partition=partition)
        shards = {p: stored(replica, [p])[p] for p, replica in enumerate(replicas)}
        for partition, replica in enumerate(replicas):
            replica.import_shards({p: shard for p, shard in shards.items() if p != partition})
    x, labels = world.stream(10_000)
    alone, *pooled = (np.mean(each.answer(x).top[:, 0] == labels) for each in (single, *replicas))
    assert alone > np.mean(single.answer(x).frozen == labels) + 0.03
    assert pooled == pytest.approx([alone] * 3, abs=0.01)


def test_gains_outlive_a_lesson_that_forgets_and_reorders_classes():
    world = World(classes=20, sense=0.7)
    lesson = world.training_set(0)
    learner = Learner(teach(lesson, world))
    feed(learner, world.stream(2000)[0])
    shards, later = stored(learner), teach(replace(lesson, classes=lesson.classes[:0:-1]), world)
    restarted = Learner(later)
    restarted.import_shards(shards)
    learner.adopt(later)
    assert np.array_equal(learner.weights, restarted.weights)
    x, labels = world.stream(3000, range(1, 20))
    answers = learner.answer(x)
    assert np.mean(answers.top[:, 0] == 19 - labels) > np.mean(answers.frozen == 19 - labels) + 0.03
    learner.adopt(world.teach([]))
    assert learner.weights.shape == (0, 96)


def test_the_replay_buffer_stays_bounded_with_ten_thousand_cameras():
    world = World(dimension=32, noise=0.7)
    learner, progress = Learner(world.teach(5)), []
    for turn in range(80):
        x, _ = world.stream(500)
        cameras = [f"camera{(turn * 500 + row) % 10_000}" for row in range(500)]
        progress.append(learner.learn(x, learner.answer(x), cameras, turn % 64))
    assert kept(progress) > 2 * CAPACITY and kept(progress[-10:]) > 0
    assert sum(len(shard.arrays["frames"]) for shard in stored(learner).values()) == CAPACITY


def test_another_head_answers_and_evolves():
    world = World(classes=20, sense=0.7)
    by_name = world.teach(0)
    learner = Learner(world.teach(2).with_head(by_name))
    x, _ = world.stream(2000)
    assert np.array_equal(learner.answer(x).top[:, 0], by_name.logits(x).argmax(axis=1))
    feed(learner, x)
    frozen, evolved = world.accuracy(learner)
    assert evolved > frozen + 0.02


def test_a_stream_that_narrows_after_a_long_run_is_noticed_at_once():
    world = World(classes=40, dimension=48, sense=0.7)
    learner = Learner(world.teach(5))
    feed(learner, world.stream(30_000)[0], batch=500)
    broad = np.linalg.norm(learner.weights - learner.base.weights)
    feed(learner, world.stream(8_000, range(4))[0], batch=500)
    shard = stored(learner)[0]
    assert learner.summary()["classes"]["id39"]["frames"] > len(shard.arrays["frames"]) / 100
    assert np.linalg.norm(learner.weights - learner.base.weights) < broad / 5


@pytest.mark.parametrize("evolve", ["guarded", "paper"])
def test_a_classifier_that_was_handed_out_never_changes(evolve):
    world = World(classes=20, sense=0.7)
    learner, probes = Learner(world.teach(3), evolve), world.stream(50)[0]
    feed(learner, world.stream(300)[0])
    classifier = learner.classifier
    before = classifier.answer(probes).scores

    feed(learner, world.stream(700)[0])

    assert not np.array_equal(learner.answer(probes).scores, before)
    np.testing.assert_array_equal(classifier.answer(probes).scores, before)


def test_a_visitor_who_returns_after_another_is_still_recognised():
    world = World(classes=2, noise=0.3, seed=1)
    learner = Learner(world.teach(5))
    (empty, person), own_look = world.pictures + 0.25 * world.looks, 0.45 * world.directions(1)

    def visit(look, count):
        return unit(look + 0.3 * world.directions(count))

    for visitor in (person - own_look, person + own_look):
        feed(learner, visit(empty, 60), batch=8)
        feed(learner, visit(visitor, 300), batch=8)
    answers = learner.answer(visit(person - own_look, 200))
    assert answers.frozen.all() and answers.top[:, 0].mean() > 0.98


@pytest.mark.parametrize("noise", [0.3, 0.45])
@pytest.mark.parametrize("seed", range(4))
def test_one_long_visit_does_not_hide_the_next_visitor(noise, seed):
    world = World(classes=2, noise=noise, seed=seed)
    learner = Learner(world.teach(5))
    (empty, person), own_look = world.pictures + 0.25 * world.looks, 0.45 * world.directions(1)

    def visit(look, count):
        return unit(look + noise * world.directions(count))

    for visitor in (person - own_look, person + own_look, person - own_look):
        feed(learner, visit(empty, 60), batch=8)
        answers = learner.answer(visit(visitor, 200))
        assert answers.top[:, 0].mean() > answers.frozen.mean() - 0.05
        feed(learner, visit(visitor, 300), batch=8)
    assert not np.allclose(learner.weights, learner.base.weights)


@pytest.mark.parametrize("seed", range(4))
def test_nor_does_the_first_visit_of_a_rare_class_between_two_fits(seed):
    world = World(classes=3, noise=0.45, seed=seed)
    learner, own_look = Learner(world.teach(5)), 0.3 * world.directions(1)
    feed(learner, world.frames(np.tile([0, 2], 12).repeat(60)))
    learner.refit()
    feed(learner, unit(world.frames([1] * 300) - own_look), batch=16)
    answers = learner.answer(unit(world.frames([1] * 200) + own_look))
    assert np.mean(answers.top[:, 0] == 1) > np.mean(answers.frozen == 1) - 0.05


def test_a_sure_answer_is_never_overruled_and_a_close_one_can_be():
    change = Linear(np.zeros((2, 1), np.float32), np.array([0, 100], np.float32))
    lead = AdaptationConfig().most_logits
    residual = Residual(change, np.ones(2, np.float32), lead, np.zeros(2, np.float32))
    frozen = np.array([[lead + 1, 0], [lead - 1, 0]], np.float32)
    assert residual(np.ones((2, 1), np.float32), frozen).argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("in_runs", [False, True])
def test_a_common_class_whose_scenes_come_back_is_not_balanced_away(in_runs):
    world = World(classes=40, dimension=192, sense=0.9, noise=0.9)
    learner = Learner(world.teach(0))
    scenes = world.frames(np.arange(40).repeat(15)).reshape(40, 15, -1)
    zipf = np.repeat(np.arange(40), 40 // np.arange(1, 41))

    def views(count, run):
        labels = world.random.choice(zipf, count // run).repeat(run)
        chosen = scenes[labels, world.random.integers(15, size=count)]
        return unit(chosen + 0.35 * world.directions(count)), labels

    feed(learner, views(3000, 20 if in_runs else 1)[0])
    x, labels = views(3000, 1)
    answers = learner.answer(x)
    assert np.mean(answers.top[:, 0] == labels) > np.mean(answers.frozen == labels)


@pytest.mark.parametrize("classes", [1, 2])
@pytest.mark.parametrize("shots", [0, 1, 5])
@pytest.mark.parametrize("frames", [5, 17, 200])
def test_the_smallest_models_and_streams_stay_finite(classes, shots, frames):
    world = World(classes=classes, sense=0.9)
    learner, (x, _) = Learner(world.teach(shots)), world.stream(frames)
    feed(learner, x, batch=8)
    learner.refit()
    assert np.isfinite(learner.weights).all() and np.isfinite(learner.answer(x).scores).all()
