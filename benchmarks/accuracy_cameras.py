"""What `evaluate cameras` does not measure: Review's order, and a lesson's effect on other scenes.

    python benchmarks/accuracy_cameras.py review SET... [--seeds N] [--model MODEL]
    python benchmarks/accuracy_cameras.py cases DATA [--model MODEL]

DATA holds cameras/, video/ and faults/poor-shots/.
"""

import argparse
import csv
import random
from collections import Counter
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import av
import numpy as np
from accuracy_footage import CLIPS
from threadpoolctl import threadpool_limits

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.evaluation.cameras.footage import encode_sets
from egzsl_daemon.evaluation.cameras.labels import LabelledFile
from egzsl_daemon.evaluation.cameras.protocols import STATES, classes_of
from egzsl_daemon.evaluation.cameras.replay import lesson, play
from egzsl_daemon.evaluation.cameras.scores import score_states
from egzsl_daemon.evaluation.cameras.sets import read_sets
from egzsl_daemon.media.video import Recording
from egzsl_daemon.messages.outputs import Ranked
from egzsl_daemon.web.review import FRAMES, in_order_of_use
from egzsl_daemon.web.samples import Verdict, doubt_about

ROUNDS, ANSWERS_A_ROUND, MOST_SCORED = 2, 10, 160


def in_reviews_order(base, frames):
    """The first frame of each group, then the second. Sure answers are not asked about."""
    x = np.stack([frame.embedding for frame in frames])
    answers = Learner(base, "off").answer(x, None, [frame.view for frame in frames])
    batch = SimpleNamespace(answers=answers, statuses=np.where(answers.known, "known", "unknown"))
    samples = []
    for row, frame in enumerate(frames):
        if doubt := doubt_about(batch, row):
            top = [Ranked("", score) for score in answers.scores[row].tolist()]
            verdict = Verdict(None, batch.statuses[row], top, doubt)
            fields = {"embedding": frame.embedding, "timestamp": frame.view.taken_at}
            samples.append(SimpleNamespace(frame=frame, verdict=verdict, **fields))
    turns = chain.from_iterable(zip_longest(*in_order_of_use(samples)))
    return [sample.frame for sample in turns if sample]


def review_trial(frames, text, seed):
    """Answers come from a random part of the stream, and another part is scored."""
    split = STATES.split(frames, classes_of(frames), seed)
    shuffled = random.Random(seed).sample(split.stream, len(split.stream))
    half = min(len(shuffled) // 2, FRAMES)
    pool, scored = shuffled[:half], shuffled[half:][:MOST_SCORED]

    def taught(answered):
        return lesson(split.classes, [*split.shots, *answered], text)

    def right(base):
        run = list(play(Learner(base, "off"), scored))
        return score_states([run], run).right

    first = base = taught([])
    asked = []
    for _ in range(ROUNDS):
        waiting = [frame for frame in pool if frame not in asked]
        asked += in_reviews_order(base, waiting)[:ANSWERS_A_ROUND]
        base = taught(asked)
    return {
        "No answers": right(first),
        "Twenty at random": right(taught(pool[: ROUNDS * ANSWERS_A_ROUND])),
        "Up to twenty in Review's order": right(base),
        "Answers that Review asked for": len(asked),
    }


def review(paths, model, seeds):
    sets, text = encode_sets(read_sets(paths), model), TextEncoder(model)
    trials = [[review_trial(each, text, seed) for seed in range(seeds)] for each in sets.values()]
    print(f"| | {' | '.join(sets)} | Mean |\n" + "| --- " * (len(sets) + 2) + "|")
    for key in trials[0][0]:
        means = [fmean(trial[key] for trial in each) for each in trials]
        print(f"| {key} | {' | '.join(f'{mean:.1f}' for mean in [*means, fmean(means)])} |")


def room_files(data, scratch):
    """The first five frames of each state of the clip."""
    (clip,) = (each for each in CLIPS if "person" in each.name)
    counts = Counter()
    for index, still in enumerate(Recording(str(data / f"video/{clip.name}.mp4")).stills(None)):
        if index % clip.step == 0 and (state := clip.state(index)) >= 0 and counts[state] < 5:
            counts[state] += 1
            (path := scratch / f"room-{index}.jpg").write_bytes(still.jpeg)
            yield LabelledFile(path, "room", index, ("free", "occupied")[state])
        if counts.total() == 10:
            return


def yard_files(data, scratch):
    """A square around one person in every 30th frame."""
    with (data / "cameras/yard/boxes.csv").open(newline="") as file:
        boxes = {int(row["frame"]): row for row in csv.DictReader(file)}
    with av.open(data / "cameras/yard/clip.mp4") as clip:
        for index, frame in enumerate(clip.decode(video=0)):
            if index % 30 == 0 and index in boxes:
                picture, path = frame.to_image(), scratch / f"yard-{index}.jpg"
                sides = [float(boxes[index][side]) for side in ("left", "top", "right", "bottom")]
                corners = np.reshape(sides, (2, 2)) * picture.size
                centre, reach = corners.mean(axis=0), 0.8 * np.ptp(corners, axis=0).max()
                picture.crop((*(centre - reach), *(centre + reach))).save(path)
                yield LabelledFile(path, "yard", index, "person")


def cases(data, model):
    def folder(pattern, label=None):
        paths = sorted((data / "faults/poor-shots").glob(pattern))
        return [LabelledFile(path, "shop", 0, label or path.parent.name) for path in paths]

    with TemporaryDirectory() as scratch:
        files = {
            "room": list(room_files(data, Path(scratch))),
            "yard": list(yard_files(data, Path(scratch))),
            "lot": read_sets([data / "cameras/lot"])["lot"][::30],
            "fruit": folder("shots/*/*") + folder("poor/*", "lemon"),
            "probes": folder("probes/*"),
        }
        sets, text = encode_sets(files, model), TextEncoder(model)
    people = [replace(each, label="person") for each in sets["room"] if each.label == "occupied"]
    print("| Lesson | Frames | Answers, shots with a camera | Without |\n" + "| --- " * 4 + "|")
    for title, classes, shots, probes in (
        ("`person` and `vehicle` by name", ["person", "vehicle"], [], "yard"),
        ("The same, with five shots of a person in a room", ["person", "vehicle"], people, "yard"),
        ("Two states of that room", ["free", "occupied"], sets["room"], "lot"),
        ("Four fruits, with two poor shots", classes_of(sets["fruit"]), sets["fruit"], "probes"),
    ):
        cells = [title, probes]
        for given in (shots, [replace(shot, view=None) for shot in shots]):
            base = lesson(classes, given, text)
            said = Counter(each.label or "unknown" for each in play(Learner(base), sets[probes]))
            cells.append(", ".join(f"{count} {label}" for label, count in said.most_common()))
            cells[-1] += f"; {len(base.poor)} shots set aside" if base.poor else ""
        print(f"| {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("review", "cases"))
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    model = resolve_model(options.model)
    threadpool_limits(1, "blas")
    if options.measure == "review":
        review(options.paths, model, options.seeds)
    else:
        cases(options.paths[0], model)


if __name__ == "__main__":
    main()
