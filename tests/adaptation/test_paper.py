import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.adaptation.paper import ABLATIONS, PaperConfig
from support.world import World, feed


def algorithm_1(base, frames, config):
    """The paper's steps, with autograd and torch's Adam. Returns the weights and their EMA."""
    bias = torch.tensor(base.linear.bias).double()
    weights = (torch.tensor(base.weights).double() / 100).requires_grad_()
    ema, delta = weights.detach().clone(), {}
    adam = torch.optim.Adam([weights], lr=5e-5)
    for x in torch.tensor(frames).double().split(100):
        logits = 100 * x @ weights.T + bias
        log_p, log_ema = logits.log_softmax(1), (100 * x @ ema.T + bias).log_softmax(1)
        confidence, labels = log_p.detach().exp().max(1)
        for label in labels.unique().tolist():
            mean = confidence[labels == label].mean().item()
            delta[label] = 0.9 * delta.get(label, mean) + 0.1 * mean
        scale = torch.tensor(
            [delta[y] if config.adaptive_threshold else 1 for y in labels.tolist()]
        )
        selected = labels.unique() if config.class_selection else torch.arange(len(bias))
        targets = torch.searchsorted(selected, labels)
        loss = cross_entropy(logits[:, selected], targets, reduction="none")
        loss = loss + config.distillation * (log_p.exp() * (log_p - log_ema)).sum(1)
        adam.zero_grad()
        (loss * (confidence > config.threshold * scale)).mean().backward()
        adam.step()
        ema = 0.99 * ema + 0.01 * weights.detach()
    return 100 * weights.detach().numpy(), 100 * ema.numpy()


@pytest.mark.parametrize("name", ["paper", *ABLATIONS])
def test_steps_match_autograd(name):
    world, config = World(classes=60, sense=0.8), ABLATIONS.get(name, PaperConfig())
    base, (x, _) = world.teach(0), world.stream(2000)
    learner = Learner(base, "paper", config)
    assert sum(progress.steps for progress in feed(learner, x, batch=37)) == 20

    weights, ema = algorithm_1(base, x, config)
    error = np.linalg.norm(learner.weights - ema) / np.linalg.norm(ema - base.weights)
    assert error < 0.002
    served = torch.tensor(x @ weights.T).softmax(1).max(1).values.numpy()
    assert np.allclose(learner.answer(x).scores[:, 0], served, atol=1e-3)
    if name != "paper":
        _, whole = algorithm_1(base, x, PaperConfig())
        assert np.linalg.norm(whole - ema) / np.linalg.norm(ema - base.weights) > 2 * error


def test_a_restored_learner_goes_on_as_if_never_stopped():
    world = World()
    base, (x, _) = world.teach(2), world.stream(700)
    first, second = Learner(base, "paper"), Learner(base, "paper")
    feed(first, x[:350])
    second.import_shards({0: first.export_shard(0)})
    feed(first, x[350:])
    feed(second, x[350:])
    assert np.array_equal(first.weights, second.weights)


def test_a_lesson_keeps_the_gains_of_the_classes_that_remain():
    world = World()
    learner = Learner(world.teach([0] * 8), "paper")
    feed(learner, world.stream(500)[0])
    gained = learner.weights - learner.base.weights
    learner.adopt(world.teach([0] * 10))
    assert gained.any()
    assert np.allclose(learner.weights - learner.base.weights, [*gained, *np.zeros((2, 96))])
