"""The fast forms against the paper's equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

from egzsl_daemon.model.ios import head as serving
from egzsl_daemon.model.ios import tower as towers
from egzsl_daemon.model.ios import training
from egzsl_daemon.model.ios.config import ABLATIONS, IosConfig
from egzsl_daemon.model.ios.plan import plan_sessions
from egzsl_daemon.model.ios.teaching import teach_ios
from egzsl_daemon.model.ios.tower import Tower
from egzsl_daemon.model.ios.training import Trainer

BASE = dict.fromkeys(["cat", "dog", "fork lift truck", "pallet", "open door", "van"], 5)
LATER = dict.fromkeys(["person", "a very long wooden ladder"], 5)
NAMES = [*BASE, *LATER]


def test_packed_prompts_equal_padded_ones(text, plain):
    tower = Tower(text.folder)
    phrases = [*NAMES, "Café 倉庫", "word " * 200] * 5
    spans = [tower.span(phrase) for phrase in phrases]
    torch.testing.assert_close(tower.encode(spans), normalize(plain.encode(spans)))


def test_spans_start_as_the_class_prompt(text):
    tower = Tower(text.folder)
    classifiers = tower.encode([tower.span(name) for name in NAMES])
    expected = text.encode([f"a photo of a {name}." for name in NAMES])
    np.testing.assert_allclose(classifiers, expected, atol=1e-5)


def test_pairs_start_from_classes_of_their_session(text, scenes, plain, quickly):
    training_set = scenes.training_set({1: BASE, 2: LATER})
    head, (_, plan) = quickly(training_set), plan_sessions(training_set, "")
    assert [len(session.keys) for session in head.sessions] == [20, 3]

    trainer = Trainer(head.tower, IosConfig(), training_set, plan, head.sessions[:1])
    spans = [head.tower.span(name) for name in LATER]
    for key, prompt in zip(trainer.keys, trainer.prompts, strict=True):
        (span,) = [span for span in spans if torch.equal(prompt[: len(span)], span)]
        assert len(prompt) == len(spans[1]) and not prompt[len(span) :].any()
        torch.testing.assert_close(key, normalize(plain.encode([span]))[0])


@pytest.mark.parametrize("session", [0, 1])
def test_loss_and_gradients_are_the_papers(session, scenes, plain, quickly, monkeypatch):
    """With every class on the shortlist and every shot in the batch, nothing is estimated."""
    monkeypatch.setattr(training, "RIVALS", len(NAMES))
    monkeypatch.setattr(training, "RIVAL_MARGIN", np.inf)
    monkeypatch.setattr(training, "EXACT_SHARE", 1)
    monkeypatch.setattr(towers, "PASSES_KEPT", 1)
    training_set = scenes.training_set({1: BASE, 2: LATER})
    head, plan = quickly(training_set), list(plan_sessions(training_set, ""))[session]
    trainer = Trainer(head.tower, IosConfig(prior=0), training_set, plan, head.sessions[:session])
    parameters = [*trainer.changes, *trainer.prompts, trainer.keys]
    parameters += [] if session else [trainer.key_map]
    shots = torch.arange(0, len(trainer.y), 3)

    spans = trainer.spans() + (head.sessions[0].spans if session else [])
    logits = plain.logits(trainer.x[shots], spans, trainer.pool())
    expected, loss = cross_entropy(logits, trainer.y[shots]), trainer.loss(shots, shots)
    torch.testing.assert_close(loss, expected, rtol=1e-4, atol=1e-4)
    ours, theirs = (
        torch.autograd.grad(each, parameters, materialize_grads=True) for each in (loss, expected)
    )
    assert theirs[0].any() and theirs[-1].any()
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)


def test_a_trained_head_learns_and_agrees_with_the_plain_form(text, scenes, plain):
    training_set = scenes.training_set({1: BASE, 2: LATER})
    head = teach_ios(training_set, text, None, IosConfig())
    x = np.concatenate([scenes.frames(name, 15) for name in NAMES])
    answers = head.logits(x).argmax(axis=1)
    assert np.mean(answers == plain.head_logits(x, head).argmax(axis=1)) >= 0.99
    assert np.mean(answers == np.repeat(range(len(NAMES)), 15)) >= 0.95


def test_listed_classes_get_the_plain_logits(scenes, plain, quickly, monkeypatch):
    monkeypatch.setattr(serving, "SHORTLIST_MARGIN", np.inf)
    monkeypatch.setattr(serving, "SHORTLIST", 99)
    monkeypatch.setattr(serving, "WEIGHT_STEPS", 10**5)
    head = quickly(scenes.training_set({1: BASE, 2: LATER, 3: {"named only": 0}}))
    x = np.concatenate([scenes.frames(name, 1) for name in NAMES])
    np.testing.assert_allclose(head.logits(x), plain.head_logits(x, head), atol=2e-3)


def test_answers_depend_on_neither_batch_nor_history(scenes, quickly, monkeypatch):
    monkeypatch.setattr(serving, "KEPT_CLASSIFIERS", 5)
    monkeypatch.setattr(serving, "SHORTLIST_MARGIN", 30)
    x = np.concatenate([scenes.frames(name, 3) for name in NAMES])
    other = quickly(scenes.training_set({1: BASE, 2: {"bus": 5, "person": 2}}))
    other.logits(x)
    training_set = scenes.training_set({1: BASE, 2: LATER})
    head = quickly(training_set, other)
    singly = np.concatenate([head.logits(row[None]) for row in x])
    np.testing.assert_allclose(singly, quickly(training_set).logits(x), atol=1e-3)
    assert len(head.classifiers._kept) == 5
    assert head.logits(x[:0]).shape == (0, len(NAMES))


def test_every_ablation_trains_a_different_head(text, scenes):
    training_set = scenes.training_set({1: dict.fromkeys(BASE, 20), 2: LATER})
    x = np.concatenate([scenes.frames(name, 2) for name in NAMES])
    results, head = set(), None
    for config in (IosConfig(), *ABLATIONS.values()):
        head = teach_ios(training_set, text, head, replace(config, base_steps=2, later_steps=2))
        logits = head.logits(x)
        assert np.isfinite(logits).all()
        results.add((logits.tobytes(), len(head.pool.keys)))
    assert len(results) == len(ABLATIONS) + 1


def test_shared_embeddings_leave_the_names_frozen(text, scenes):
    config = IosConfig(class_wise=False, base_steps=2, later_steps=2)
    head = teach_ios(scenes.training_set({1: BASE, 2: LATER}), text, None, config)
    for name, served in zip(NAMES, head.classes, strict=True):
        assert torch.equal(served.span[:4], head.classes[0].span[:4])
        assert not torch.equal(served.span[:4], head.tower.span(name)[:4])
        assert torch.equal(served.span[4:], head.tower.span(name)[4:])
