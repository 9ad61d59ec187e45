"""Encoders compared on the same pictures.

    python benchmarks/accuracy_models.py FOLDER MODEL... [--classes N] [--tests N]

FOLDER holds data sets, each with train/<class>/ and test/<class>/.
"""

import argparse
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.evaluation.folders import encode_dataset, list_examples
from egzsl_daemon.evaluation.stream import SHOTS, starting_lesson
from egzsl_daemon.model.base_classifier import teach


def sample(folder, classes, each):
    """The first pictures of the first classes."""
    groups = groupby(list_examples(folder), key=lambda example: example[1])
    return [example for _, group in islice(groups, classes) for example in islice(group, each)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--classes", type=int, help="default: all")
    parser.add_argument("--tests", type=int, help="test pictures a class; default: all")
    options = parser.parse_args()
    print("| Model | Set | Tests | Names | Five shots | Known rejected |\n" + "| --- " * 6 + "|")
    for name in options.models:
        model = resolve_model(name)
        text = TextEncoder(model)
        for folder in sorted(filter(Path.is_dir, options.folder.iterdir())):
            train = sample(folder / "train", options.classes, SHOTS)
            test = sample(folder / "test", options.classes, options.tests)
            data = encode_dataset(train, test, model)
            by_name, by_shots = (
                Learner(teach(starting_lesson(data, start), text)).answer(data.test_x)
                for start in ("names", "shots")
            )
            shares = by_name.frozen == data.test_y, by_shots.frozen == data.test_y, ~by_shots.known
            figures = " | ".join(f"{100 * np.mean(share):.1f}" for share in shares)
            print(f"| {name} | {folder.name} | {len(data.test_y)} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
