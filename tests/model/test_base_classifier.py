from dataclasses import asdict, replace
from json import dumps

import numpy as np
import pytest

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.gaussians import SHARED, posterior_means
from egzsl_daemon.model.validation import validate
from support.world import World, feed


def accuracy(world, base, classes=None):
    return world.accuracy(Learner(base, "off"), classes)[0]


@pytest.mark.parametrize("evolve", ["guarded", "paper", "off"])
@pytest.mark.parametrize(
    "shots", [[], [0], [1], [5], [0, 0], [1, 1], [2, 0], [5, 1, 0], [1, 1, 1, 0], [3, 2, 9, 0, 0]]
)
def test_every_shape_of_lesson_answers_and_evolves(shots, evolve):
    world = World()
    learner = Learner(world.teach(shots), evolve)
    x, _ = world.stream(250)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        feed(learner, x)
        answers = learner.answer(x)
    assert answers.top.shape == answers.scores.shape == (250, min(5, len(shots)))
    assert answers.scores.dtype == learner.weights.dtype == np.float32
    assert np.isfinite(learner.weights).all() and np.isfinite(answers.in_distribution).all()
    assert (np.diff(answers.scores, axis=1) <= 0).all()
    assert answers.known.any() == bool(shots)
    assert learner.answer(x[:0]).top.shape == (0, min(5, len(shots)))
    dumps([learner.summary(), asdict(validate(learner.base))], allow_nan=False)


def test_identical_shots_of_different_classes_give_finite_weights():
    world = World()
    lesson = world.training_set([3, 3])
    same = replace(lesson, embeddings=lesson.embeddings[[0] * 6])
    assert np.isfinite(teach(same, world).weights).all()


def test_sessions_and_the_previous_model_change_nothing():
    world = World()
    lesson = world.training_set(4)
    split = replace(lesson, sessions=np.arange(48) + 1, closed_sessions=48)
    again = teach(split, world, previous=world.teach(2))
    assert np.array_equal(teach(lesson, world).weights, again.weights)


def test_names_and_shots_together_beat_either():
    world, nameless = World(), World(sense=0)
    both = accuracy(world, world.teach(3))
    assert both > accuracy(world, world.teach(0)) + 0.03
    assert both > accuracy(nameless, nameless.teach(3)) + 0.03


@pytest.mark.parametrize("shots", [1, 5])
@pytest.mark.parametrize("spread", [1, 0.01])
def test_shots_win_over_meaningless_names_at_any_scale(shots, spread):
    world = World(classes=4, dimension=32, sense=0, noise=0.1, spread=spread)
    assert accuracy(world, world.teach(shots)) > 0.95


def test_one_class_with_shots_stands_among_named_ones():
    world = World(classes=4, sense=0.9, noise=0.2)
    world.meanings[0] = world.directions(1)[0]
    base = world.teach([5, 0, 0, 0])
    assert accuracy(world, base, [0]) > 0.9
    assert accuracy(world, base, [1, 2, 3]) > 0.9


def test_well_taught_classes_do_not_crowd_out_new_ones():
    world = World(classes=20)
    new = range(10, 20)
    among_equals = accuracy(world, world.teach(5), new)
    assert accuracy(world, world.teach([300] * 10 + [5] * 10), new) > among_equals - 0.05


def test_scores_are_calibrated():
    world = World(classes=30, noise=0.8)
    x, labels = world.stream(4000)
    answers = Learner(world.teach(8)).answer(x)
    right = np.mean(answers.frozen == labels)
    assert 0.3 < right < 0.9
    assert answers.scores[:, 0].mean() == pytest.approx(right, abs=0.07)


def test_posterior_means_are_those_of_the_plain_gaussian_process():
    random = np.random.default_rng(0)
    kernel_factors, counts = random.normal(size=(6, 3)), np.array([4.0, 1, 0, 9, 0, 2])
    averages, seen = random.normal(size=(6, 5)), counts > 0
    kernel = (SHARED * kernel_factors @ kernel_factors.T + (1 - SHARED) * np.eye(6)) / 2
    gain = kernel[:, seen] @ np.linalg.inv(kernel[seen][:, seen] + np.diag(1 / counts[seen]))
    means, doubt = posterior_means(kernel_factors, counts, counts[:, None] * averages, strength=2)
    assert np.allclose(means, gain @ averages[seen], atol=1e-5)
    assert np.allclose(doubt, 1 - np.diag(gain @ kernel[seen]) / np.diag(kernel), atol=1e-5)


def test_classes_that_are_not_allowed_score_exactly_zero():
    world = World()
    x, _ = world.stream(50)
    allowed = np.zeros((50, 12), bool)
    allowed[1:, [3, 7]] = True
    answers = Learner(world.teach(5)).answer(x, allowed)
    assert (np.sort(answers.top[1:, :2]) == [3, 7]).all()
    assert np.isin(answers.frozen[1:], [3, 7]).all()
    assert all(len(set(row)) == 5 for row in answers.top)
    assert not answers.scores[:, 2:].any()
    assert not answers.known[0] and not answers.scores[0].any()
    assert np.array_equal(answers.select(np.array([4, 2])).top, answers.top[[4, 2]])


def test_a_frame_of_an_excluded_class_is_unknown_and_no_score_grows():
    world = World(classes=3, noise=0.3)
    learner, (x, labels) = Learner(world.teach(10)), world.stream(300)

    free, limited = learner.answer(x), learner.answer(x, np.tile([False, True, True], (300, 1)))

    assert free.known[labels == 0].mean() > 0.9
    assert not limited.known[labels == 0].any()
    assert limited.scores[labels == 0].max() < 0.3
    assert np.array_equal(limited.known[labels > 0], free.known[labels > 0])
    assert np.allclose(limited.scores[labels > 0, 0], free.scores[labels > 0, 0])


def test_a_limit_settles_a_close_call_with_a_look_alike():
    world = World(classes=3, noise=0.3)
    world.looks[1], world.meanings[1] = world.looks[0], world.meanings[0]
    learner, (x, _) = Learner(world.teach(10)), world.stream(300, [1])
    free, limited = learner.answer(x), learner.answer(x, np.tile([False, True, True], (300, 1)))

    close = free.known & (free.top[:, 0] == 0) & (free.scores[:, 0] < 0.6)

    assert close.sum() > 10
    assert limited.known[close].all() and (limited.top[close, 0] == 1).all()
    assert limited.scores[close].max() < 0.5


def test_the_review_is_not_fooled_by_shots_that_are_only_memorised():
    world = World(sense=0, noise=50)
    base = world.teach(5)
    assert validate(base).accuracy < 0.25


def test_the_review_finds_a_mislabelled_shot_and_its_confusion():
    world = World(classes=4, noise=0.25)
    lesson = world.training_set(10)
    lesson.embeddings[0] = world.frames([2])[0]
    report = validate(teach(lesson, world))
    assert report.suspects == [("shot0", "id2")]
    assert report.confusions == [("id0", "id2", 1)]
    assert report.class_accuracy == {"id0": 0.9, "id1": 1, "id2": 1, "id3": 1}


def test_single_shots_cannot_be_reviewed():
    assert validate(World().teach(1)).accuracy is None


@pytest.mark.parametrize("sense", [0, 0.6])
@pytest.mark.parametrize("seed", range(4))
def test_one_wrong_shot_among_near_identical_ones_is_found_and_spoils_nothing(sense, seed):
    world = World(classes=4, noise=0.04, sense=sense, seed=seed)
    lesson = world.training_set([3, 4, 5, 4])
    lesson.embeddings[11] = world.frames([3])[0]

    base = teach(lesson, world)

    frames, labels = world.stream(200)
    assert (base.logits(frames).argmax(axis=1) == labels).all()
    assert validate(base).suspects == [("shot11", "id3")]
