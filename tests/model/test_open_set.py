from dataclasses import replace

import numpy as np
import pytest

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.linear import unit
from support.world import World


def known(base, x):
    return Learner(base).answer(x).known.mean()


@pytest.mark.parametrize("classes", [1, 2, 12])
def test_shots_tell_their_own_frames_from_another_scene(classes):
    world = World(classes)
    base = world.teach(5)
    assert known(base, world.stream(1000)[0]) > 0.93
    assert known(base, World(seed=1).stream(1000)[0]) < 0.1


@pytest.mark.parametrize("shots", [[0], [0, 0, 0], [5, 0, 0]])
def test_names_tell_their_own_frames_from_another_thing(shots):
    world = World(sense=0.95, noise=0.2, spread=1.5)
    base = world.teach(shots)
    assert known(base, world.stream(300, range(len(shots)))[0]) > 0.95
    assert known(base, world.stream(300, range(6, 12))[0]) < 0.2


def test_near_identical_shots_still_allow_for_later_variety():
    world = World(classes=2, sense=0, noise=0.3)
    lesson = world.training_set(5)
    still = unit(lesson.embeddings[lesson.labels * 5] + 0.01 * world.directions(10))
    base = teach(replace(lesson, embeddings=still), world)
    assert known(base, world.stream(500)[0]) > 0.9
    assert known(base, World(seed=1).stream(500)[0]) < 0.1


def test_a_background_class_is_on_top_but_unknown():
    world = World(classes=3, noise=0.2)
    x, labels = world.stream(300)
    answers = Learner(world.teach(5, background=[1])).answer(x)
    assert np.array_equal(answers.top[:, 0], labels)
    assert not answers.known[labels == 1].any()
    assert answers.known[labels != 1].mean() > 0.9
