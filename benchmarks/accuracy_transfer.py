"""Do evolution's constants carry over to a data set that had no say in them?

    python benchmarks/accuracy_transfer.py FOLDER

Each candidate changes one constant. Each set in turn is left out, the best candidate on the others
is chosen, and the set that was left out says what that choice is worth.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from accuracy import gains, heading, row

from egzsl_daemon.adaptation.config import AdaptationConfig
from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.evaluation.dataset import Dataset

CASES = (("names", "shuffled"), ("names", "runs"), ("shots", "shuffled"))
CANDIDATES = {
    "frames_weight": (0.3, 0.55),
    "name_balancing": (0.7, 1.0),
    "prior_frames": (2.0, 8.0),
    "ridge": (0.15, 0.6),
    "rounds": (1, 2),
    "sharpening": (1.0, 2.0),
    "half_strength_frames": (30, 120),
}


def score(sets, seeds, candidate):
    """Each set's gain, as the mean over the cases."""
    config = AdaptationConfig(**dict([candidate] if candidate else []))
    new_learner = partial(Learner, config=config)
    return np.mean([gains(sets, *case, seeds, new_learner)[""] for case in CASES], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    sets = {path.stem: Dataset.load(path) for path in sorted(options.folder.glob("*.npz"))}
    candidates = [None, *((name, v) for name, values in CANDIDATES.items() for v in values)]
    with ProcessPoolExecutor() as workers:
        scores = np.array(list(workers.map(partial(score, sets, options.seeds), candidates)))
    heading("Candidate", sets)
    for candidate, values in zip(candidates, scores, strict=True):
        row("{} = {}".format(*candidate) if candidate else "The defaults", values, "+.2f")
    chosen = (scores.sum(axis=1, keepdims=True) - scores).argmax(axis=0)
    row("Chosen without this set", scores[chosen, range(len(sets))], "+.2f")
    row("The worst candidate", scores.min(axis=0), "+.2f")


if __name__ == "__main__":
    main()
