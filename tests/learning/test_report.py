import pytest

from egzsl_daemon.learning.report import review
from support.world import World


@pytest.mark.parametrize("shots", [[8], [8, 0, 0]])
def test_shots_of_one_class_give_no_accuracy(shots):
    report = review(World().teach(shots))
    assert report.accuracy is None and not report.class_accuracy


def test_shots_of_two_classes_do():
    assert review(World(noise=0.2).teach([8, 1])).accuracy == 1
