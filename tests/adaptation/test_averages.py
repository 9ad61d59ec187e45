import numpy as np
import pytest

from egzsl_daemon.adaptation.averages import MovingAverages
from egzsl_daemon.adaptation.config import AdaptationConfig
from egzsl_daemon.adaptation.fit import AdaptationFit
from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.adaptation.replay_buffer import CAPACITY
from support.world import World, feed


def test_frames_of_little_weight_are_averaged_and_not_aged_away():
    x, labels = np.ones((2000, 4), np.float32), np.ones((2000, 1), np.float32)
    averages = MovingAverages.empty(1, 4, momentum=0.99).after(x, labels, labels / 2)
    assert averages.counts == pytest.approx([50], rel=1e-3)
    assert np.allclose(averages.sums, 50, rtol=1e-3)


def test_full_and_incremental_estimates_agree_with_few_classes_and_a_full_buffer():
    world = World(classes=3, noise=1.2)
    base, (x, _) = world.teach(5), world.stream(CAPACITY)
    cameras, start = np.zeros(CAPACITY, np.int64), CAPACITY - 512
    full = AdaptationFit(base, x, cameras, False, AdaptationConfig())
    stepped = AdaptationFit(base, x[:start], cameras[:start], False, AdaptationConfig())
    for end in range(start + 16, CAPACITY + 1, 16):
        stepped.extend(x[end - 48 : end], cameras[:48], new=16)
    assert stepped.averages.counts == pytest.approx(full.averages.counts, rel=0.05)
    answers = [each.residual(x, base.linear(x)).argmax(axis=1) for each in (full, stepped)]
    assert np.mean(answers[0] == answers[1]) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_long_noisy_stream_of_few_classes_does_not_lose(seed):
    world = World(classes=3, noise=1.2, seed=seed)
    learner = Learner(world.teach(5))
    feed(learner, world.stream(5000)[0])
    frozen, evolved = world.accuracy(learner)
    assert evolved >= frozen
