import random

import pytest

from egzsl_daemon import limits
from egzsl_daemon.lessons.entries import Entry, Teaching
from egzsl_daemon.lessons.syllabus import Syllabus
from egzsl_daemon.messages.commands import (
    CameraSetup,
    Close,
    Forget,
    Pause,
    Region,
    Relabel,
    Remove,
    Rename,
    Resume,
    Rollback,
    Undo,
)

END = Close({0: 10**6})


def entries(records):
    return [Entry(("t", 0, offset), offset + 1, record) for offset, record in enumerate(records)]


def fold(*records, given=()):
    return Syllabus(entries(records), given)


def contents(syllabus):
    return {
        taught.name: [shot for shot, at in syllabus.shots.items() if at.class_id == taught.id]
        for taught in syllabus.classes.values()
    }


@pytest.mark.parametrize("other", ["forklift ", "FORKLIFT", "fork\u200blift", "\uff26orklift"])
def test_spellings_of_one_name_are_one_class(other):
    assert contents(fold(Teaching("Forklift", "1"), Teaching(other, "2"))) == {
        "Forklift": ["1", "2"]
    }


def test_a_shot_counts_once_and_its_later_label_wins():
    syllabus = fold(Teaching("a", "1"), Teaching("a", "1"), Teaching("a", "2"), Teaching("b", "2"))

    assert contents(syllabus) == {"a": ["1"], "b": ["2"]}


def test_the_first_close_wins_and_covers_only_its_offsets():
    syllabus = fold(
        Teaching("a", "1"), Teaching("a", "2"), Close({0: 0}), Close({0: 0}), Teaching("a", "3")
    )

    assert [at.session for at in syllabus.shots.values()] == [1, 2, 2]
    assert syllabus.closed_sessions == 1
    assert [entry.position[2] for entry in syllabus.unclosed] == [1, 4]


def test_undo_restores_all_that_the_session_changed():
    first = [Teaching("a", "1", description="old"), Teaching("a", "2"), END]
    second = [Teaching("a", "3", description="new", background=True), Teaching("b", "2")]

    undone = fold(*first, *second, Undo())

    assert (undone.classes, contents(undone)) == (fold(*first).classes, {"a": ["1", "2"]})
    assert contents(fold(*first, *second, Undo(), Undo())) == {}


def test_undoing_an_early_session_keeps_a_class_that_later_ones_use():
    records = [Teaching("a", "1"), END, Teaching("a", "2"), Teaching("b", "1"), END, Undo(1)]

    assert contents(fold(*records)) == {"a": ["2"], "b": ["1"]}
    assert contents(fold(*records, Undo(2))) == {}


def test_undo_takes_back_its_own_traits_only():
    records = [Teaching("a", "1"), END, Teaching("a", description="x"), END]
    records += [Teaching("a", background=True), Undo(2)]

    def traits(*more):
        (taught,) = fold(*records, *more).classes.values()
        return taught.description, taught.background

    assert (traits(), traits(Undo(3))) == (("", True), ("", False))


def test_only_the_entry_that_adds_a_shot_introduces_it():
    syllabus = fold(Teaching("a", "1"), Teaching("b", "1"), Remove("1"), Teaching("a", "1"))

    assert syllabus.introducing == {("t", 0, 0), ("t", 0, 3)}


def test_a_camera_limit_that_names_no_class_is_pointed_out():
    assert "'typo'" in fold(Teaching("a"), CameraSetup("weld", ("A", "typo"))).warning()
    assert fold(Teaching("a"), CameraSetup("weld", ("A",))).warning() is None


def test_undo_passes_over_a_session_that_changed_nothing():
    assert contents(fold(Teaching("a", "1"), END, Teaching("a", "1"), END, Undo())) == {}


def test_a_class_keeps_its_id_through_a_rename_but_not_through_forgetting():
    (original,) = fold(Teaching("a")).classes

    assert list(fold(Teaching("a"), Rename("A", "b")).classes) == [original]
    assert original not in fold(Teaching("a"), Forget("a"), Teaching("a")).classes
    assert len(fold(Teaching("a"), Rename("a", "b"), Teaching("a")).classes) == 2


def test_the_log_overrides_given_classes_even_once_they_are_updated_to_match():
    records = [Teaching("a", "1"), Rename("a", "b"), Forget("c")]

    for given in (["a", "c"], ["b", "c"], ["b"]):
        assert contents(fold(*records, given=given)) == {"b": ["1"]}


def test_a_rename_follows_into_camera_limits():
    setup = CameraSetup("weld", ("A", "c"), {"seam": Region((0, 0, 1, 1), ("a",))})

    renamed = fold(Teaching("a"), setup, Rename("a", "b")).cameras["weld"]

    assert (renamed.classes, renamed.regions["seam"].classes) == (("b", "c"), ("b",))


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (Rename("a", "B"), "a class named 'b' already"),
        (Rename("a", " "), "empty"),
        (Forget("c"), "no class named 'c'"),
        (Remove("9"), "no shot"),
        (Relabel("9", "c"), "no shot"),
        (Undo(7), "no learning session 7"),
    ],
)
def test_a_command_that_cannot_apply_is_refused_and_changes_nothing(command, why):
    syllabus = fold(Teaching("a", "1"), Teaching("b"), command)

    assert why in syllabus.refused["t", 0, 2]
    assert contents(syllabus) == {"a": ["1"], "b": []}


def test_a_class_past_the_limit_is_refused():
    syllabus = fold(*(Teaching(str(number)) for number in range(limits.CLASSES + 1)))

    assert list(syllabus.refused) == [("t", 0, limits.CLASSES)]


def test_switches_take_their_latest_value():
    assert fold(Resume(), Pause()).paused
    assert not fold(Pause(), Resume()).paused
    syllabus = fold(Rollback(), Rollback(10**12))
    assert (syllabus.epoch, syllabus.rollback_to) == (2, 10**12)


@pytest.mark.parametrize("seed", range(20))
def test_any_log_folds_the_same_in_any_order_of_arrival(seed):
    chance = random.Random(seed)

    def record():
        name, other, shot = chance.choice("abcd"), chance.choice("abcd"), chance.choice("123456")
        commands = [Rename(name, other), Forget(name), Remove(shot), Relabel(shot, name), Undo()]
        return chance.choice(
            [*[Teaching(name, shot)] * 6, END, END, Undo(chance.randrange(9)), *commands]
        )

    log = entries(record() for _ in range(200))
    in_order, shuffled = Syllabus(log), Syllabus(chance.sample(log, len(log)))

    assert (in_order.classes, in_order.shots) == (shuffled.classes, shuffled.shots)
    assert {at.class_id for at in in_order.shots.values()} <= in_order.classes.keys()
