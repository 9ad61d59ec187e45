"""The IOS head behind the learning core and `evaluate`."""

import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.cli import evaluate
from egzsl_daemon.errors import UserError
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.ios.config import IosConfig
from egzsl_daemon.model.validation import validate

BASE = dict.fromkeys(["cat", "dog", "van"], 5)


def test_the_linear_head_serves_until_there_is_a_base_session(text, scenes):
    training_set = scenes.training_set({1: BASE}, closed=0)
    x = training_set.embeddings
    np.testing.assert_array_equal(
        teach(training_set, text, "ios").logits(x), teach(training_set, text).logits(x)
    )


@pytest.mark.parametrize("evolve", ["guarded", "paper"])
def test_evolution_runs_over_the_head_and_leaves_it_alone(evolve, text, scenes):
    base = teach(scenes.training_set({1: BASE}), text, "ios", config=IosConfig(base_steps=10))
    x = np.concatenate([scenes.frames(name, 100) for name in BASE])
    x = np.random.default_rng(0).permutation(x)
    learner, frozen = Learner(base, evolve), base.head.logits(x)
    progress = []
    for batch in np.split(x, 3):
        progress.append(learner.learn(batch, learner.answer(batch), ["door"] * len(batch), 0))
    assert any(step.changed for step in progress)
    assert not np.array_equal(learner.answer(x).scores, Learner(base, "off").answer(x).scores)
    np.testing.assert_array_equal(learner.answer(x).frozen, frozen.argmax(axis=1))
    assert validate(base).accuracy > 0.9


def test_evaluate_runs_an_ablation(text, scenes, tiny_model, tmp_path, trained):
    names = [*BASE, "bus"]
    np.savez(
        tmp_path / "data.npz",
        model=text.folder.manifest.name,
        classes=names,
        train_x=np.concatenate([scenes.frames(name, 5) for name in names]),
        train_y=np.repeat(range(4), 5),
        test_x=np.concatenate([scenes.frames(name, 5, seed=1) for name in names]),
        test_y=np.repeat(range(4), 5),
    )

    def run(options):
        command = ["fscil", str(tmp_path / "data.npz"), "--model", str(tiny_model), "--json"]
        return CliRunner().invoke(evaluate.app, [*command, "--base", "3", *options.split()])

    result = run("--head ios --ablation shared-embeddings")
    assert len(json.loads(result.stdout)["sessions"]) == 2
    assert [len(classes) for classes in trained] == [3, 4]
    for wrong in ("--ablation top-1", "--head ios --ablation top-9"):
        assert isinstance(run(wrong).exception, UserError)


def test_the_linear_head_never_imports_torch():
    code = "import sys, egzsl_daemon.cli.evaluate, egzsl_daemon.app.daemon; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "torch" not in modules.stdout.split()
