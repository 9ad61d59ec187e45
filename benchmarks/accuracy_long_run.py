"""A million frames with parked scenes, drift and unknowns: does evolution ever fall behind?

    python benchmarks/accuracy_long_run.py KNOWN.npz STRANGERS.npz [--start shots]

The stream cycles through ten regimes. Frames are test rows with fresh noise, so that none repeats
exactly. Half of the test rows never stream, and probe every class after each regime.
"""

import argparse
from pathlib import Path

import numpy as np

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.evaluation.dataset import Dataset
from egzsl_daemon.evaluation.stream import answer_then_learn, starting_lesson
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.linear import unit

BATCH = 500
# Lengths, against a frame's 1: of a new view's noise, of a parked frame's, and of the final drift.
VIEW, FLICKER, DRIFT = 0.15, 0.05, 0.15
REGIMES = (
    *("shuffled", "runs", "parked", "strangers", "skewed"),
    *("few", "few", "parked", "rare", "shuffled"),
)


class Site:
    def __init__(self, data, strangers, seed):
        self.random = np.random.default_rng(seed)
        rows = self.random.permutation(len(data.test_y))
        self.probe, pool = np.array_split(rows, 2)
        self.x = np.concatenate([data.test_x[pool], strangers.test_x])
        self.y = np.concatenate([data.test_y[pool], np.full(len(strangers.test_y), -1)])
        self.classes = self.random.permutation(np.unique(data.test_y[pool]))
        self.rows = {c: np.flatnonzero(self.y == c) for c in (-1, *self.classes)}
        dimension = self.x.shape[1]
        self.noise = unit(self.random.standard_normal((20_000, dimension), np.float32))
        self.direction = unit(strangers.test_x.mean(axis=0) - data.test_x.mean(axis=0))

    def batch(self, regime):
        rank = np.arange(len(self.classes))
        tenth = rank < max(2, len(rank) // 10)
        shares = {"skewed": 1 / (1 + rank), "few": tenth, "rare": np.where(tenth, 0.01, 1)}
        share = shares.get(regime, np.ones(len(rank)))
        run = {"runs": 50, "rare": 50, "parked": BATCH}.get(regime, 1)
        labels = self.random.choice(self.classes, BATCH // run, p=share / share.sum()).repeat(run)
        if regime == "strangers":
            labels[self.random.random(BATCH) < 0.5] = -1
        draws = self.random.integers(2**30, size=1 if regime == "parked" else BATCH)
        rows = [self.rows[c][n % len(self.rows[c])] for c, n in np.broadcast(labels, draws)]
        noise = self.noise[self.random.integers(len(self.noise), size=BATCH)]
        return self.x[rows] + (FLICKER if regime == "parked" else VIEW) * noise, labels

    def drifted(self, x, progress):
        return unit(x + np.float32(DRIFT * progress) * self.direction)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("known", type=Path)
    parser.add_argument("strangers", type=Path)
    parser.add_argument("--start", choices=("names", "half", "shots"), default="shots")
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    data = Dataset.load(options.known)
    site = Site(data, Dataset.load(options.strangers), options.seed)
    text = TextEncoder(resolve_model(data.model))
    learner = Learner(teach(starting_lesson(data, options.start), text))

    print("| Frames | Regime | Frozen | Gain | Gain on the probe |\n" + "| --- " * 5 + "|")
    seen = 0
    for regime in REGIMES:
        right = []
        for _ in range(options.frames // len(REGIMES) // BATCH):
            x, labels = site.batch(regime)
            seen += BATCH
            answers = answer_then_learn(learner, site.drifted(x, seen / options.frames))
            right.append((np.stack([answers.frozen, answers.top[:, 0]]) == labels)[:, labels >= 0])
        frozen, evolved = 100 * np.concatenate(right, axis=1).mean(axis=1)
        probe = learner.answer(site.drifted(data.test_x[site.probe], seen / options.frames))
        truth = data.test_y[site.probe]
        gain = 100 * (np.mean(probe.top[:, 0] == truth) - np.mean(probe.frozen == truth))
        cells = f"{seen:,}", regime, f"{frozen:.1f}", f"{evolved - frozen:+.1f}", f"{gain:+.1f}"
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
