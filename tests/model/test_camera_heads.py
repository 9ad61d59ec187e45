from dataclasses import replace

import numpy as np
import pytest

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.model.cameras.patches import CameraView, inside_bars
from egzsl_daemon.model.cameras.references import REFERENCES
from egzsl_daemon.model.cameras.shots import SHOTS_A_CLASS
from egzsl_daemon.model.cameras.visits import visits_of
from egzsl_daemon.model.validation import validate
from support.patch_world import GRID, HOUR, PatchWorld


@pytest.fixture
def world():
    """Each class was taught in one weather of its own."""
    world = PatchWorld()
    for thing in (0, 1):
        world.add_shots(thing, "gate", thing, weather=thing)
    return world


def answer(base, x, views):
    return Learner(base).answer(x, None, views)


def test_the_thing_decides_and_not_the_weather_of_its_shots(world):
    base, (x, views) = world.lesson(), world.views(30, "gate", 0, weather=1)

    assert (answer(base, x, ()).top[:, 0] == 1).all()
    assert (answer(base, x, views).top[:, 0] == 0).all()
    assert answer(base, x, views).known.all()


@pytest.mark.parametrize(
    ("sources", "winner"), [(["lot/1", "lot/2"], 1), (["lot/1"], 0), (["north", "south"], 0)]
)
def test_only_regions_that_share_shots_discount_what_is_at_their_edge(sources, winner):
    world = PatchWorld()
    for thing in (0, 1):
        for source in sources:
            world.add_shots(thing, source, thing, count=6 // len(sources), corner=(2, 2))

    frames = world.views(10, sources[0], 1, corner=(2, 2), edge=0)

    assert (answer(world.lesson(), *frames).top[:, 0] == winner).all()


def test_something_new_is_unknown_and_the_map_shows_where():
    world = PatchWorld()
    world.add_shots(0, "gate", None)

    answers = answer(world.lesson(), *world.views(10, "gate", 2, corner=(4, 1)))

    assert not answers.known.any()
    for each in answers.by_camera:
        assert each.anomaly > 1
        assert np.argwhere(each.anomaly_map > 1).tolist() == [[4, 1], [4, 2], [5, 1], [5, 2]]


@pytest.mark.parametrize(("thing", "sensitivity", "known"), [(2, 0.25, True), (None, 10, False)])
def test_sensitivity_moves_the_threshold(thing, sensitivity, known):
    world = PatchWorld()
    world.add_shots(0, "gate", None)
    x, views = world.views(10, "gate", thing, sensitivity=sensitivity)

    assert (answer(world.lesson(), x, views).known == known).all()


def test_frames_and_shots_without_patches_are_answered_as_photos_are(world):
    base, (x, views) = world.lesson(), world.views(5, "gate", 0)
    world.rows = [(label, shot, None) for label, shot, _ in world.rows]
    as_photos = answer(world.lesson(), x, views)

    answers = answer(base, x, [replace(view, patches=None) for view in views])

    assert not any(answers.by_camera) and not any(as_photos.by_camera)
    np.testing.assert_array_equal(answers.scores, as_photos.scores)


def test_another_cameras_lesson_changes_no_answer_and_fits_no_head_again(world):
    before, frames = world.lesson(), world.views(20, "gate", 0, weather=5)
    world.add_shots(2, "hall", 0)
    world.add_shots(3, "hall", 3)

    after = world.lesson(before)

    assert after.cameras.by_camera["gate"] is before.cameras.by_camera["gate"]
    afresh = answer(world.lesson(), *frames)
    np.testing.assert_allclose(afresh.scores[:, 0], answer(before, *frames).scores[:, 0], 1e-5)
    assert (afresh.top[:, 0] == 0).all()
    assert (answer(after, *world.views(20, "hall", 0)).top[:, 0] == 2).all()


def test_a_head_stays_small_however_many_shots_there_are(world):
    world.add_shots(0, "gate", 0, count=100)

    head = world.lesson().cameras.by_camera["gate"]

    assert np.bincount(head.labels).tolist() == [SHOTS_A_CLASS, 5]
    assert len(head._references.bank._tokens) == REFERENCES * GRID**2


def test_accuracy_is_not_claimed_from_one_visit(world):
    once = validate(world.lesson())
    for thing in (0, 1):
        world.add_shots(thing, "gate", thing, weather=2, taken_at=HOUR)
    twice = validate(world.lesson())

    assert once.accuracy is None
    assert "'kind0', 'kind1' come from one visit each" in once.advice[0]
    assert twice.accuracy == 1
    assert twice.advice == ()


def test_a_camera_with_too_few_shots_of_a_class_is_told_so(world):
    world.add_shots(2, "gate", 2, count=2)

    assert "too few shots of 'kind2'" in validate(world.lesson()).advice[0]


def test_a_pause_or_another_camera_begins_a_visit():
    shots = [("a", 0), ("a", 1000), ("a", 500), ("a", 2000), ("b", 2000), ("a", 9000)]
    views = [CameraView(camera, None, time) for camera, time in shots]

    assert visits_of(views, np.array([0, 0, 0, 0, 0, 1])).tolist() == [0, 0, 0, 1, 2, 0]


@pytest.mark.parametrize(("fitted", "rows"), [((224, 224), 14), ((224, 126), 8), ((224, 2), 2)])
def test_the_bars_of_a_wide_picture_have_no_patches(fitted, rows):
    assert inside_bars(*fitted, 224, 14).sum(axis=0).tolist() == [rows] * 14


def test_a_reused_view_is_judged_once_and_forgotten_with_its_patches():
    world = PatchWorld()
    world.add_shots(0, "gate", 0)
    head, (x, view) = world.lesson().cameras.by_camera["gate"], world.view("gate", 0)

    first = head.judge(x, view.patches)

    assert head.judge(x.copy(), view.patches) is first
    assert (first.near, head.judge(-x, view.patches).near) == (True, False)
    del view
    assert not head._judged
