import random

import pytest

from egzsl_daemon import limits
from egzsl_daemon.messages.commands import (
    CameraSetup,
    Close,
    Forget,
    Patch,
    Pause,
    Region,
    RegionParts,
    Relabel,
    Remove,
    Rename,
    Resume,
    Rollback,
    SetupParts,
    Undo,
)
from egzsl_daemon.training.entries import Entry, Teaching
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.trained_model import report_on
from support.logs import random_log

END = Close({0: 10**6})


def entries(records):
    return [Entry(("t", 0, at), at + 1, record, at) for at, record in enumerate(records)]


def fold(*records, given=()):
    return LabelState(entries(records), given)


def contents(label_state):
    return {
        taught.name: [shot for shot, at in label_state.shots.items() if at.class_id == taught.id]
        for taught in label_state.classes.values()
    }


@pytest.mark.parametrize("other", ["forklift ", "FORKLIFT", "fork\u200blift", "\uff26orklift"])
def test_spellings_of_one_name_are_one_class(other):
    assert contents(fold(Teaching("Forklift", "1"), Teaching(other, "2"))) == {
        "Forklift": ["1", "2"]
    }


def test_a_shot_counts_once_and_its_later_label_wins():
    label_state = fold(
        Teaching("a", "1"), Teaching("a", "1"), Teaching("a", "2"), Teaching("b", "2")
    )

    assert contents(label_state) == {"a": ["1"], "b": ["2"]}


def test_the_first_close_wins_and_covers_only_its_offsets():
    label_state = fold(
        Teaching("a", "1"), Teaching("a", "2"), Close({0: 0}), Close({0: 0}), Teaching("a", "3")
    )

    assert [at.session for at in label_state.shots.values()] == [1, 2, 2]
    assert label_state.closed_sessions == 1
    (unclosed,) = label_state.open_sessions
    assert [change.entry.position[2] for change in unclosed.labels] == [1, 4]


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
    label_state = fold(Teaching("a", "1"), Teaching("b", "1"), Remove("1"), Teaching("a", "1"))

    assert label_state.introductions == {"1": ("t", 0, 3)}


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
    label_state = fold(Teaching("a", "1"), Teaching("b"), command)

    assert why in label_state.refused["t", 0, 2]
    assert contents(label_state) == {"a": ["1"], "b": []}


def test_a_class_past_the_limit_is_refused():
    label_state = fold(*(Teaching(str(number)) for number in range(limits.CLASSES + 1)))

    assert list(label_state.refused) == [("t", 0, limits.CLASSES)]


def test_switches_take_their_latest_value():
    assert fold(Resume(), Pause()).paused
    assert not fold(Pause(), Resume()).paused
    label_state = fold(Rollback(), Rollback(10**12))
    assert (label_state.epoch, label_state.rollbacks[-1].checkpoint) == (2, 10**12)


@pytest.mark.parametrize("names", [("10⁴", "104"), ("H₂O", "H2O"), ("①", "1"), ("1½", "11\u20442")])
def test_names_that_mean_different_things_are_different_classes(names):
    assert list(contents(fold(*map(Teaching, names)))) == list(names)


def test_a_given_class_does_not_turn_an_old_undo_on_another_lesson():
    records = [Teaching("crack", "1"), END, Teaching("pallet"), END, Undo()]

    assert contents(fold(*records, given=["pallet"])) == {"pallet": [], "crack": ["1"]}


def test_a_given_class_revives_no_refused_command_and_breaks_no_rename():
    refused = [Entry(("t", 0, 0), 1, Forget("a"), 0, given=False)]
    renamed = [Teaching("a", "1"), Teaching("b", "2"), Forget("b"), Rename("a", "b")]

    assert contents(LabelState(refused, ["a"])) == {"a": []}
    assert contents(fold(*renamed, given=["b"])) == {"b": ["1"]}


def test_a_given_class_can_be_renamed_twice_and_keeps_its_id_when_taught():
    again = Entry(("t", 0, 1), 2, Rename("b", "c"), 1, given=False)
    renamed = LabelState([*entries([Rename("a", "b")]), again], ["a"])

    assert contents(renamed) == {"c": []}
    assert fold(given=["a"]).classes == fold(Teaching("A", "1"), given=["a"]).classes


def test_lessons_that_overlap_and_pause_are_undone_whole_and_alone():
    def car(shot):
        return Teaching("car", shot, lesson="mine")

    records = [car("1"), Teaching("van", "2", lesson="yours"), Teaching("bus", "3"), END, car("4")]

    assert [s.lesson for s in fold(*records).sessions.values()] == ["mine", "yours", None]
    for undo in (Undo(lesson="mine"), Undo(1), Undo()):
        assert contents(fold(*records, undo)) == {"van": ["2"], "bus": ["3"]}
    assert contents(fold(*records, Undo(1), car("5"), Undo(lesson="yours"))) == {
        "bus": ["3"],
        "car": ["5"],
    }


def test_closing_a_lesson_leaves_other_sessions_open():
    label_state = fold(Teaching("a", "1"), Teaching("b", "2", lesson="b"), Close(lesson="b"))

    assert [session.number for session in label_state.open_sessions] == [1]


def test_a_session_is_undoable_while_something_of_it_is_served():
    records = [Teaching("a", "1"), END, Teaching("a", "2"), END, Teaching("b", "2"), END]
    records += [Teaching("c", "3"), END, Forget("c"), Teaching("a", description="x")]

    assert fold(*records).undoable == {1, 3, 5}
    assert fold(*records, Undo(3)).undoable == {1, 2, 5}


def test_patches_of_different_parts_are_both_kept():
    door, bay = RegionParts((0, 0, 0.5, 1), ("a",)), RegionParts((0.5, 0, 1, 1))
    records = [
        Patch("yard", SetupParts(regions={"door": door, "bay": bay})),
        Patch("yard", SetupParts(classes=("a",)), expect=SetupParts(classes=None)),
        Patch("yard", SetupParts(regions={"door": RegionParts((0, 0, 1, 1)), "bay": None})),
    ]

    assert fold(*records).cameras == {
        "yard": CameraSetup("yard", ("a",), {"door": Region((0, 0, 1, 1), ("a",))})
    }


@pytest.mark.parametrize(
    ("change", "expect", "why"),
    [
        (SetupParts(classes=None), SetupParts(classes=("b",)), "changed meanwhile"),
        (SetupParts(), SetupParts(regions={"door": None}), "'door' already"),
        (SetupParts(), SetupParts(regions={"door": RegionParts((0, 0, 0.5, 1))}), "changed"),
        (SetupParts(), SetupParts(regions={"bay": RegionParts()}), "deleted"),
        (SetupParts(regions={"bay": RegionParts(classes=None)}), SetupParts(), "no region"),
    ],
)
def test_a_patch_of_what_has_changed_is_refused(change, expect, why):
    setup = CameraSetup("yard", ("a",), {"door": Region((0, 0, 1, 1))})

    label_state = fold(setup, Patch("yard", change, expect))

    assert why in label_state.refused["t", 0, 1]
    assert label_state.cameras == {"yard": setup}


def test_a_new_shot_past_the_limit_is_refused_and_a_known_one_is_not(monkeypatch):
    monkeypatch.setattr("egzsl_daemon.limits.SHOTS", 2)

    label_state = fold(*(Teaching("a", shot) for shot in "123"), Teaching("b", "1"))

    assert "2 shots, which is the limit" in label_state.refused["t", 0, 2]
    assert contents(label_state) == {"a": ["2"], "b": ["1"]}


@pytest.mark.parametrize("seed", range(200))
def test_any_log_keeps_its_shots_under_any_classes_clocks_arrival_and_pruning(seed):
    chance = random.Random(seed)
    records = random_log(
        chance, 120, lambda name, shot, lesson: Teaching(name, shot, lesson=lesson)
    )
    log = []
    for at, record in enumerate(records):
        log.append(
            Entry(("t", 0, at), chance.randrange(99), record, at, given=chance.random() < 0.5)
        )
        if chance.random() < 0.2:  # a replica builds a lesson, and drops what it does not need
            idle = LabelState(log).idle
            log = [entry for entry in log if not idle.get(entry.position)]

    def shots(label_state):
        placed = label_state.shots.items()
        return {s: (label_state.classes[at.class_id].name, at.session) for s, at in placed}

    replayed = LabelState(chance.sample(log, len(log)), chance.sample("abcd", chance.randrange(5)))

    assert len(log) < len(records)
    assert shots(replayed) == shots(fold(*records))
    assert replayed.sessions.keys() == fold(*records).sessions.keys()


def test_undoing_a_lesson_leaves_a_shot_that_another_taught_in_its_midst():
    nightly, corrected = Teaching("a", "1", lesson="nightly"), Teaching("b", "1", lesson="fix")

    assert contents(fold(nightly, corrected, nightly, Undo(lesson="nightly"))) == {"b": ["1"]}


@pytest.mark.parametrize("of_format_1", [{0}, {1}, {2}, {0, 2}, {1, 2}])
def test_old_and_upgraded_replicas_that_take_turns_keep_the_order_of_the_log(of_format_1):
    records = [Teaching("a", "1"), Forget("a"), Teaching("a", "2")]
    mixed = [
        Entry(("t", 0, at), at + 1, record, -1 if at in of_format_1 else at)
        for at, record in enumerate(records)
    ]

    assert contents(LabelState(mixed)) == {"a": ["2"]}


def test_a_known_shot_can_be_given_its_camera_once_and_keeps_it_through_a_correction():
    records = [Teaching("a", "1"), END, *[Teaching("a", "1", camera="gate")] * 2, END]

    placed = fold(*records)
    report = report_on(placed.sessions[2], placed)

    assert len(placed.sessions[2].changes) == report["shots_given_a_camera"] == 1
    assert report["shots_added"] == report["shots_relabelled"] == 0
    assert fold(*records, Teaching("b", "1")).shots["1"].source()[0].camera == "gate"
    assert fold(*records, Undo()).shots["1"].source() is None
