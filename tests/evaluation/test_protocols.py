import numpy as np
import pytest

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.evaluation import fscil, stream
from egzsl_daemon.evaluation.dataset import Dataset
from egzsl_daemon.evaluation.orders import arrange
from egzsl_daemon.model.base_classifier import teach
from support.world import World


@pytest.fixture
def world():
    return World(classes=30, sense=0.7)


@pytest.fixture
def data(world):
    train, test = np.tile(np.arange(30), 8), np.tile(np.arange(30), 60)
    names = tuple(f"kind{c}" for c in range(30))
    return Dataset("world", names, world.frames(train), train, world.frames(test), test)


def test_runs_bring_every_row_once_in_runs_of_one_class(data):
    rows = arrange(data, "runs", 0).rows
    assert sorted(rows) == list(range(1800))
    assert 40 < np.count_nonzero(np.diff(data.test_y[rows])) < 60
    assert np.array_equal(rows, arrange(data, "runs", 0).rows)
    assert not np.array_equal(rows, arrange(data, "runs", 1).rows)


def test_a_tenth_of_the_classes_are_a_hundred_times_rarer(data):
    frames = arrange(data, "rare", 0)
    counts = np.bincount(data.test_y[frames.rows])
    assert counts[frames.singled_out].tolist() == [20] * 3
    assert np.delete(counts, frames.singled_out).tolist() == [2000] * 27


def test_few_brings_a_tenth_of_the_classes(data):
    frames = arrange(data, "few", 0)
    assert len(frames.rows) == 180 and len(frames.singled_out) == 27
    assert not np.isin(data.test_y[frames.rows], frames.singled_out).any()


def test_skewed_thins_the_classes_out_and_repeats_no_row(data):
    rows = arrange(data, "skewed", 0).rows
    counts = np.sort(np.bincount(data.test_y[rows]))
    assert (counts[0], counts[-1]) == (1, 60) and len(set(rows)) == len(rows)
    assert 0.5 < counts[-6:].sum() / len(rows) < 0.6


def test_open_streams_every_row_and_scores_half(world, data):
    frames = arrange(data, "open", 0)
    learner = Learner(teach(stream.starting_lesson(frames.data, "shots"), world), "off")
    outcome = stream.play(learner, frames)
    assert (len(frames.data.classes), len(frames.rows), len(outcome.truth)) == (15, 1800, 900)
    assert outcome.frozen.mean() > 0.7 and np.array_equal(outcome.frozen, outcome.evolved)


def test_frames_are_answered_before_they_are_learned_from(world, data):
    frames = arrange(data, "shuffled", 0)
    outcome = stream.play(Learner(teach(stream.starting_lesson(data, "names"), world)), frames)
    assert np.array_equal(outcome.frozen[: stream.BATCH], outcome.evolved[: stream.BATCH])
    assert outcome.evolved.mean() > outcome.frozen.mean()


def test_h_is_the_harmonic_mean_of_mean_class_accuracies(data):
    assert np.bincount(stream.starting_lesson(data, "half").labels).tolist() == [5] * 15
    right = np.array([1, 1, 1, 0, 1, 0, 0, 0], bool)
    outcome = stream.StreamResult(np.array([0, 0, 0, 1, 20, 20, 20, 20]), right, right | True)
    figures = stream.summarise(outcome, None, arrange(data, "runs", 0), "half", "runs")
    assert figures == pytest.approx(
        {"frozen": 50, "evolved": 100, "h_frozen": 2 * 50 * 25 / 75, "h_evolved": 100}
    )


def test_sessions_follow_the_protocol(world, data):
    lessons = []

    def trainer(training_set, previous):
        lessons.append(training_set)
        return teach(training_set, world, previous=previous)

    sessions = fscil.run_sessions(data, trainer, base=18, way=5, shots=3)
    assert [session.classes for session in sessions] == [18, 23, 28, 30]
    assert np.bincount(lessons[-1].labels).tolist() == [8] * 18 + [3] * 12
    assert np.bincount(lessons[-1].sessions).tolist() == [0, 144, 15, 15, 6]
    assert np.array_equal(lessons[1].embeddings[144:147], data.train_x[[18, 48, 78]])
    last = sessions[-1]
    assert last.accuracy == pytest.approx((18 * last.base + 12 * last.new) / 30)


def test_the_four_measures():
    sessions = [
        fscil.SessionScore(*s) for s in ((6, 90, 90, None), (8, 80, 84, 60), (9, 70, 81, 50))
    ]
    expected = {"sessions": [90, 80, 70], "avg": 80, "pd": 20, "nla": 55, "bma": 85}
    assert fscil.summarise(sessions) == expected
