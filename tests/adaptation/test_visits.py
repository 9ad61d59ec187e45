from dataclasses import replace

import numpy as np
import pytest

from egzsl_daemon.adaptation.config import AdaptationConfig
from egzsl_daemon.adaptation.frames import redundancy_weights
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.linear import unit
from support.world import World

LABELS = np.arange(3).repeat(200)


def worth(deviations, cameras=0 * LABELS):
    """In independent frames, for three classes of 200 frames each. The last has no shots."""
    world = World(classes=3, noise=0.1)
    lesson = world.training_set([5, 5, 0])
    shots = unit(world.frames(lesson.labels) + 0.4 * world.directions(len(lesson.labels)))
    base = teach(replace(lesson, embeddings=shots), world)
    x = unit(world.frames(LABELS) + 0.4 * deviations(world))
    weights = redundancy_weights(x, cameras, LABELS, base.shots, AdaptationConfig())
    return np.bincount(LABELS, weights)


def test_a_run_of_different_things_counts_in_full():
    assert worth(lambda world: world.directions(600)) == pytest.approx([200, 200, 200])


def test_one_visit_counts_as_a_few_shots_where_there_are_shots():
    *with_shots, bare = worth(lambda world: world.directions(3)[LABELS])
    assert max(with_shots) < 15 and bare == 200


def test_a_few_long_visits_count_as_a_few_shots_with_names_alone_too():
    assert worth(lambda world: world.directions(12).repeat(50, axis=0)).max() < 15


def test_cameras_that_take_turns_do_not_hide_their_visits():
    cameras = np.arange(600) % 4
    assert worth(lambda world: world.directions(4)[cameras], cameras).max() < 15
