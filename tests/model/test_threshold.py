import numpy as np
import pytest

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.model.cameras.threshold import RESTLESS, STILL, Threshold
from support.patch_world import PatchWorld

PATCHES = 100


def distances(everywhere, thing=0.0, covering=4):
    return np.r_[[thing] * covering, [0] * (PATCHES - covering)].clip(everywhere).astype(np.float32)


def fitted(among_themselves, to_other_classes=None):
    """For five shots."""
    others = np.empty((0, PATCHES)) if to_other_classes is None else to_other_classes[None]
    return Threshold.fit([np.stack([among_themselves] * 4)] * 5, [others] * 5)


def test_a_change_all_over_raises_the_threshold_but_only_so_far():
    threshold = fitted(distances(0.05))

    levels = [threshold.for_picture(distances(drift)) for drift in (0.01, 0.05, 0.1, 0.7)]

    assert levels == pytest.approx([STILL, STILL, 0.5, RESTLESS])


def test_a_thing_that_fills_most_of_the_picture_does_not_raise_it():
    assert fitted(distances(0.05)).for_picture(distances(0.05, 0.5, 70)) == pytest.approx(STILL)


def test_a_texture_that_differs_as_much_among_the_shots_does_not_raise_it():
    assert fitted(distances(0.25)).for_picture(distances(0.25)) == pytest.approx(STILL)


def test_a_class_that_shows_a_thing_may_vary_more_than_the_empty_scene():
    twins = distances(0.05)

    thing, empty = (fitted(twins, distances(0.05, apart)) for apart in (0.7, 0.2))

    assert (thing.for_picture(twins), empty.for_picture(twins)) == pytest.approx((RESTLESS, STILL))


def test_a_long_run_of_anomalies_does_not_make_the_next_one_look_usual():
    world = PatchWorld()
    world.add_shots(0, "line", None)
    learner, (x, views) = Learner(world.lesson()), world.views(50, "line", 2)
    first = learner.answer(x, None, views)

    learner.learn(x, first, ["line"] * len(x), 0)

    again = learner.answer(x, None, views)
    assert [each.anomaly for each in again.by_camera] == [each.anomaly for each in first.by_camera]
    assert not again.known.any()
