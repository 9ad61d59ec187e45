import random

import pytest
from scipy.stats import binomtest

from egzsl_daemon.messages.commands import Close, Forget, Relabel, Remove, Rename, Undo
from egzsl_daemon.training.entries import Entry, Teaching
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.spot_checks import SpotCheck, accuracy_of, wilson_interval
from support.logs import random_log

DAY = 86_400


def entries(records):
    return [Entry(("t", 0, at), at + 1, record, at, at) for at, record in enumerate(records)]


def check(truth, shot, answered, camera="gate", lesson="checks"):
    return Teaching(truth, shot, camera=camera, answered=answered, lesson=lesson)


RIGHT, WRONG = check("van", "1", "VAN"), check("van", "2", "car", lesson="wrong")


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([], [True, False]),
        ([RIGHT, WRONG, check("van", "2", "van")], [True, False]),
        ([check("van", "3", "van", camera="dock"), check("van", None, "van")], [True, False]),
        ([Rename("van", "lorry"), Rename("car", "van")], [True, False]),
        ([Rename("car", "taxi"), Relabel("2", "taxi")], [True, True]),
        ([Teaching("car", "1")], [False, False]),
        ([Teaching("car", "1"), Undo()], [True, False]),
        ([Undo(lesson="wrong")], [True]),
        ([Undo(lesson="wrong"), check("car", "2", "car")], [True, True]),
        ([Remove("2"), Teaching("van", "2")], [True]),
        ([Forget("van"), Teaching("van", "1")], []),
        ([Forget("car")], [True]),
    ],
)
def test_checks_follow_what_becomes_of_their_shots_and_classes(later, expected):
    label_state = LabelState(entries([RIGHT, WRONG, *later]), ["car"])
    assert not label_state.refused
    assert [each.right for each in label_state.spot_checks.get("gate", ())] == expected


def test_a_check_of_a_known_shot_is_kept_and_can_be_undone_but_its_repeat_is_dropped():
    records = [Teaching("van", "1"), Close({0: 0}), RIGHT, RIGHT]
    label_state = LabelState(entries(records))
    assert label_state.idle == {("t", 0, 3): True}
    assert label_state.session_of_lesson("checks").number in label_state.undoable

    undone = LabelState(entries([*records, Undo()]))
    assert (undone.spot_checks, list(undone.shots)) == ({}, ["1"])


@pytest.mark.parametrize("seed", range(30))
def test_a_pruned_log_gives_the_same_checks(seed):
    chance = random.Random(seed)

    def label(name, shot, lesson):
        return check(name, shot, chance.choice([None, *"abcd"]), chance.choice("pq"), lesson)

    whole, log = entries(random_log(chance, 120, label)), []
    for count, entry in enumerate(whole, 1):
        log.append(entry)
        if count % 5 == 0:
            label_state = LabelState(log)
            assert label_state.spot_checks == LabelState(whole[:count]).spot_checks
            log = [each for each in log if not label_state.idle.get(each.position)]
    assert len(log) < len(whole)


@pytest.mark.parametrize(("right", "checked"), [(0, 10), (10, 10), (25, 30), (83, 100)])
def test_the_interval_is_wilsons(right, checked):
    expected = binomtest(right, checked).proportion_ci(method="wilson")
    assert wilson_interval(right, checked) == pytest.approx(tuple(expected), abs=1e-4)


def test_old_checks_age_out_and_too_few_give_no_estimate():
    outcomes = [SpotCheck(0, False)] * 100 + [SpotCheck(20 * DAY, True)] * 81
    outcomes += [SpotCheck(40 * DAY, True)] * 9
    found = [accuracy_of(outcomes, day * DAY) for day in (29, 45, 55, 75)]
    assert [(each.checked, each.estimate) for each in found] == [
        (100, 0.9),
        (90, 1),
        (9, None),
        (0, None),
    ]
