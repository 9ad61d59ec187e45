from dataclasses import replace

import numpy as np
import pytest

from egzsl_daemon.adaptation.pseudo_labels import Tracks
from egzsl_daemon.adaptation.visits import Visits
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.linear import unit
from support.world import World


def worth_of(visitors, shots):
    """Three classes, the last without shots. Either argument is "varied" or "one visit"."""
    world = World(classes=3, noise=0.1)

    def looks(labels, kind):
        own = world.directions(3)[labels] if kind == "one visit" else world.directions(len(labels))
        return unit(world.frames(labels) + 0.4 * own)

    lesson = world.training_set([5, 5, 0])
    base = teach(replace(lesson, embeddings=looks(lesson.labels, shots)), world)
    labels = np.arange(3).repeat(200)
    tracks = Tracks.of(np.zeros(len(labels), np.int64), stickiness=0.95)
    one_hot = np.eye(3, dtype=np.float32)[labels]
    x = looks(labels, visitors)
    return Visits(base.training_set, base.shots, tracks, x, one_hot).frame_worth()


def test_a_run_of_different_things_counts_in_full():
    assert worth_of("varied", "varied") == pytest.approx([1, 1, 1])


def test_one_visit_counts_as_a_few_shots_where_there_are_shots():
    *with_shots, bare = worth_of("one visit", "varied")
    assert max(with_shots) * 200 < 15 and bare == 1


def test_shots_of_one_visit_leave_more_to_the_frames():
    assert (worth_of("one visit", "one visit")[:2] > 3 * worth_of("one visit", "varied")[:2]).all()
