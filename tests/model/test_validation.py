import pytest

from egzsl_daemon.model.validation import validate
from support.world import World


@pytest.mark.parametrize("shots", [[8], [8, 0, 0]])
def test_shots_of_one_class_give_no_accuracy(shots):
    report = validate(World().teach(shots))
    assert report.accuracy is None and not report.class_accuracy


def test_shots_of_two_classes_do():
    assert validate(World(noise=0.2).teach([8, 1])).accuracy == 1
