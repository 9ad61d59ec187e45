"""Does reuse change an answer on labelled footage? It needs no broker, and encodes each view once.

python benchmarks/reuse_sets.py SET...             # as for `evaluate cameras`; encodes nothing
python benchmarks/reuse_sets.py SET... --answers   # shares the cache of `evaluate cameras`
python benchmarks/reuse_sets.py --spaces FOLDER    # as reuse_lot.py describes it
"""

import argparse
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from reuse_lot import CarPark
from reuse_replay import Picture, RememberingEncoder, replay, taught

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.evaluation.cameras.footage import encode_sets
from egzsl_daemon.evaluation.cameras.protocols import NOVELTY, STATES, classes_of
from egzsl_daemon.evaluation.cameras.sets import read_sets, usual_classes
from egzsl_daemon.media.decode import decoded_for
from egzsl_daemon.media.scene import Scene
from egzsl_daemon.messages.commands import CameraSetup, Region


def pairs(files):
    """If no two frames with different labels look alike, no order or rate can lose a change."""
    size = resolve_model(DEFAULT_MODEL).manifest.image_size
    for name, rows in files.items():
        by_camera = defaultdict(list)
        for row in rows:
            with decoded_for(row.path.read_bytes(), size, []) as picture:
                by_camera[row.camera].append((row.label, Scene.of(picture)))
        seen = [
            scene.differs_from(other_scene)
            for frames in by_camera.values()
            for (label, scene), (other_label, other_scene) in combinations(frames, 2)
            if label != other_label
        ]
        print(f"{name}: {seen.count(False)} of {len(seen):,} pairs with two labels look alike")


def compare(encoder, split, wanted):
    """Counts over one stream. `wanted` gives the right answer for a true label."""
    base, tally, last = taught(encoder, split.shots), Counter(), {}
    runs = (replay(encoder, base, split.stream, reuse) for reuse in (False, True))
    for picture, without, with_reuse in zip(split.stream, *runs, strict=True):
        truth = wanted(picture.label)
        exact, served = (batch.labels[0] == truth for batch in (without, with_reuse))
        changed = last.setdefault(picture.camera, truth) != truth
        last[picture.camera] = truth
        reused = with_reuse.views[0].reused
        tally.update(frames=1, reused=reused, right_without=exact, right_with=served)
        tally.update(changes=changed, changes_reused=changed and reused)
        tally.update(
            changes_lost=changed and exact > served, changes_won=changed and served > exact
        )
    return tally


def answers(encoder, files, seeds):
    usual = usual_classes(files, (), needed=False)
    for name, rows in files.items():
        pictures = [Picture(r.path.read_bytes(), r.camera, r.seconds, r.label) for r in rows]
        encoder.borrow(pictures, encode_sets({name: rows}, encoder.folder)[name])
        protocols = {"states": (STATES, classes_of(pictures))}
        if name in usual:
            protocols["novelty"] = NOVELTY, [usual[name]]
        for protocol, (sampling, classes) in protocols.items():
            wanted, total = {label: label for label in classes}.get, Counter()
            for seed in range(seeds):
                total.update(compare(encoder, sampling.split(pictures, classes, seed), wanted))
            counts = ", ".join(f"{what.replace('_', ' ')} {int(n)}" for what, n in total.items())
            print(f"{name}, {protocol}: {counts}", flush=True)


def spaces(encoder, park, seeds):
    setup = CameraSetup(park.CAMERA, regions={k: Region(box) for k, box in park.boxes.items()})
    stream = [Picture(park.frames[index], park.CAMERA, index) for index in park.later]
    scores = []
    for seed in range(seeds):
        batches = replay(encoder, taught(encoder, park.shots(seed)), stream, True, [setup])
        scores.append(park.score(park.later, [batch.labels[1:] for batch in batches]))
        print("seed {}: {:.1%} right, {:.1%} unknown".format(seed, *scores[-1]), flush=True)
    print("mean: {:.1%} right, {:.1%} unknown".format(*np.mean(scores, axis=0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--spaces", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--answers", action="store_true", help="stream with reuse and without")
    options = parser.parse_args()
    files = read_sets(options.sets)
    if options.answers:
        answers(RememberingEncoder(), files, options.seeds)
    else:
        pairs(files)
    if options.spaces:
        spaces(RememberingEncoder(), CarPark(options.spaces), options.seeds)


if __name__ == "__main__":
    main()
