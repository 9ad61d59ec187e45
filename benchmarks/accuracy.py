"""The tables of docs/accuracy.md, as Markdown.

    python benchmarks/accuracy.py FOLDER [TABLE...]

FOLDER holds one embeddings file a data set, in the format that `egzsl-daemon evaluate` reads.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.adaptation.paper import ABLATIONS
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.evaluation.dataset import Dataset
from egzsl_daemon.evaluation.orders import Stream, arrange
from egzsl_daemon.evaluation.stream import play, starting_lesson, summarise
from egzsl_daemon.model.base_classifier import teach

STARTS = ("names", "half", "shots")
ORDERS = ("shuffled", "runs", "open", "few", "rare", "skewed")
NOTES = {"": "", "h_": ", H", "rare_": ", rare classes", "absent_": ", absent classes"}
BINS = 15
LOOKS, STATE_SHOTS, VISIT_FRAMES, VISIT_TRIALS = 4, 8, 100, 12

_lessons = {}


@cache
def text_encoder(model):
    return TextEncoder(resolve_model(model))


def base(data, start):
    if (data.classes, start) not in _lessons:
        lesson = starting_lesson(data, start)
        _lessons[data.classes, start] = teach(lesson, text_encoder(data.model))
    return _lessons[data.classes, start]


def heading(title, sets):
    print(f"\n| {title} | {' | '.join(sets)} | Mean |\n" + "| --- " * (len(sets) + 2) + "|")


def row(title, values, form=".1f"):
    cells = (format(value, form) for value in (*values, np.mean(values)))
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def calibration_error(scores, right):
    bins = np.minimum(scores * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, scores - right)).sum() / len(scores)


def auroc(known, unknown):
    return mannwhitneyu(known, unknown).statistic / (len(known) * len(unknown))


def few_shots(sets, options):
    heading("Five shots a class", sets)
    table = defaultdict(list)
    for data in sets.values():
        learner = Learner(base(data, "shots"), "off")
        answers = learner.answer(data.test_x)
        right = answers.frozen == data.test_y
        by_name = base(data, "names").logits(data.test_x).argmax(axis=1) == data.test_y
        others = [learner.answer(d.test_x).known.mean() for d in sets.values() if d is not data]
        some = data.only(np.arange(len(data.classes) * 6 // 10))
        in_distribution = Learner(base(some, "shots"), "off").answer(some.test_x).in_distribution
        figures = {
            "Accuracy by names alone": by_name.mean(),
            "Accuracy": right.mean(),
            "Expected calibration error": calibration_error(answers.scores[:, 0], right),
            "Known frames rejected": 1 - answers.known.mean(),
            "Other sets' frames rejected": 1 - np.mean(others),
            "The same, for the worst other set": 1 - max(others),
            "AUROC, first 60% of classes against the rest": auroc(
                in_distribution[some.test_y >= 0], in_distribution[some.test_y < 0]
            ),
        }
        for title, value in figures.items():
            table[title].append(100 * value)
    for title, values in table.items():
        row(title, values)


def gains(sets, start, order, seeds, new_learner=Learner):
    """Evolved less frozen, for each measure and set: the mean over the seeds."""
    table = defaultdict(lambda: np.zeros(len(sets)))
    for column, data in enumerate(sets.values()):
        for seed in range(seeds):
            stream = arrange(data, order, seed)
            learner = new_learner(base(stream.data, start))
            figures = summarise(play(learner, stream), learner, stream, start, order)
            for key in NOTES:
                if figures.get(f"{key}frozen") is not None and (key != "h_" or order == "shuffled"):
                    table[key][column] += figures[f"{key}evolved"] - figures[f"{key}frozen"]
    return {key: total / seeds for key, total in table.items()}


def evolution(sets, options):
    heading("Start, order", sets)
    for start in options.starts:
        for order in options.orders:
            for key, values in gains(sets, start, order, options.seeds).items():
                row(f"`{start}`, `{order}`{NOTES[key]}", values, "+.1f")


def visit_outcomes(data, states, seed):
    """Frozen and evolved accuracy on each visit, where a state is several of the set's classes."""
    random = np.random.default_rng(seed)
    looks = random.permutation(len(data.classes))[: states * LOOKS]
    state = np.full(len(data.classes), -1)
    state[looks] = np.arange(len(looks)) % states
    shots = random.permutation(np.flatnonzero(state[data.train_y] >= 0))
    merged = replace(
        data,
        classes=tuple(f"state {number}" for number in range(states)),
        train_x=data.train_x[shots],
        train_y=state[data.train_y[shots]],
        test_y=state[data.test_y],
    )
    lesson = merged.training_set([STATE_SHOTS] * states, [1] * states)
    learner = Learner(teach(lesson, text_encoder(data.model)))
    for look in random.permutation(looks):
        rows = np.flatnonzero(data.test_y == look)[:VISIT_FRAMES]
        outcome = play(learner, Stream(merged, rows, rows[:0]))
        yield 100 * outcome.frozen.mean(), 100 * outcome.evolved.mean()


def visits(sets, options):
    sets = {name: data for name, data in sets.items() if len(data.classes) >= 5 * LOOKS}
    heading("Visits", sets)
    table = defaultdict(list)
    for data in sets.values():
        trials = ((states, seed) for states in (2, 5) for seed in range(VISIT_TRIALS))
        frozen, evolved = np.array([v for t in trials for v in visit_outcomes(data, *t)]).T
        gain = evolved - frozen
        table["Right, frozen"].append(frozen.mean())
        table["Gain"].append(gain.mean())
        table["Visits that gain over 10 points"].append(100 * np.mean(gain > 10))
        table["Visits that lose over 10 points"].append(100 * np.mean(gain < -10))
        table["The same, of those over 70% right"].append(100 * np.mean(gain[frozen > 70] < -10))
    for title, values in table.items():
        row(title, values)


def paper(sets, options):
    heading("From names", sets)
    cases = [("paper", "shuffled"), ("paper", "runs"), *((name, "shuffled") for name in ABLATIONS)]
    for name, order in cases:
        new_learner = partial(Learner, evolve="paper", config=ABLATIONS.get(name))
        table = gains(sets, "names", order, options.seeds, new_learner)
        row(f"`{name}`, `{order}`", table[""], "+.1f")


def main():
    tables = {"shots": few_shots, "evolution": evolution, "visits": visits, "paper": paper}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; default: all")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--starts", nargs="+", choices=STARTS, default=STARTS)
    parser.add_argument("--orders", nargs="+", choices=ORDERS, default=ORDERS)
    options = parser.parse_args()
    sets = {path.stem: Dataset.load(path) for path in sorted(options.folder.glob("*.npz"))}
    for name in options.tables or tables:
        tables[name](sets, options)


if __name__ == "__main__":
    main()
