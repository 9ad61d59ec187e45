"""How much of the cameras' figures comes from choosing constants on the sets that are scored.

    python benchmarks/accuracy_left_out.py SET... [--seeds N] [--novelty NAME...]

Each constant is moved down and up in turn. Each set is then scored with whichever choice does best
on all the other sets.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.evaluation.cameras.footage import encode_sets
from egzsl_daemon.evaluation.cameras.protocols import Experiment
from egzsl_daemon.evaluation.cameras.sets import read_sets, usual_classes
from egzsl_daemon.model.cameras import head, patches, threshold

FALSE_ALARM_COST = 5  # in points of frames caught
AS_SHIPPED = {"as shipped": (head, "PRIOR", head.PRIOR)}


def head_choices():
    for factor in (0.5, 2):
        for place, expert in enumerate(("linear head", "names", "foreground")):
            mean = head.PRIOR.mean * np.where(np.arange(3) == place, factor, 1).astype(np.float32)
            yield f"{expert} x{factor}", (head, "PRIOR", replace(head.PRIOR, mean=mean))
        yield f"FOCUS x{factor}", (patches, "FOCUS", patches.FOCUS * factor)


def threshold_choices():
    for factor in (0.9, 1.1):
        for name in ("PAIR_QUANTILE", "CEILING", "STILL", "RESTLESS", "DRIFT_GAIN"):
            yield f"{name} x{factor}", (threshold, name, getattr(threshold, name) * factor)


def compare(choices, run, merit, figures):
    results = {}
    for name, change in (AS_SHIPPED | dict(choices)).items():
        with patch.object(*change):
            results[name] = run()
        print(f"  {name:24}", summary(results[name].values(), figures), flush=True)

    def chosen_without(left_out):
        def on_the_rest(choice):
            return fmean(merit(each) for name, each in results[choice].items() if name != left_out)

        return max(results, key=on_the_rest)

    chosen = {name: chosen_without(name) for name in results["as shipped"]}
    print("  Chosen without each set:", chosen)
    print("  Left out:", summary([results[chosen[name]][name] for name in chosen], figures))


def summary(scores, figures):
    return ", ".join(f"{f} {fmean(getattr(each, f) for each in scores):.1f}" for f in figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--novelty", nargs="*", default=[], help="the sets to run novelty on")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    model = resolve_model(DEFAULT_MODEL)
    sets = encode_sets(read_sets(options.sets), model)
    experiment = Experiment(TextEncoder(model), seeds=options.seeds)
    usual = usual_classes({name: sets[name] for name in options.novelty}, [], needed=True)
    if usual:
        compare(
            threshold_choices(),
            lambda: experiment.novelty(sets, usual),
            lambda score: score.caught - FALSE_ALARM_COST * score.false_alarms,
            ["caught", "false_alarms"],
        )
    compare(
        head_choices(),
        lambda: experiment.states(sets),
        lambda score: score.right,
        ["right", "sure_wrong"],
    )


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):
        main()
