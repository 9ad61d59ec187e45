"""How well, and at what cost, does a real daemon find the things in a labelled clip?

    python benchmarks/objects.py FOLDER

FOLDER holds clip.mp4, and boxes.csv with frame, label, left, top, right and bottom. The daemon has
four names. A box is right if it has the right name and an IoU of 0.3. It counts for one thing.
The clip is sent whole, and then at one frame a second. Its first ten seconds are not scored.
"""

import csv
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from harness import arena

from egzsl_daemon.media.video import Recording
from egzsl_daemon.objects import boxes
from support.rig import until

NAMES = "person,car,truck,bicycle"
UNSCORED_SECONDS = 10


def read_truth(path):
    truth = defaultdict(list)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            box = [float(row[side]) for side in ("left", "top", "right", "bottom")]
            truth[int(row["frame"])].append((row["label"], box))
    return truth


def iou(a, b):
    a, b = np.array(a), np.array(b)
    both = boxes.area(boxes.intersection(a, b))
    return both / (boxes.area(a) + boxes.area(b) - both)


def matches(wanted, found):
    left = list(found)
    for label, box in wanted:
        alike = [each for each in left if each["label"] == label]
        best = max(alike, key=lambda each: iou(each["box"], box), default=None)
        if best and iou(best["box"], box) >= 0.3:
            left.remove(best)
    return len(found) - len(left)


def measure(rig, stills, truth):
    """`stills` are by frame number."""
    daemon, start = rig.start("--classes", NAMES), time.time() - 3600
    rig.send(".labels", [{"op": "camera", "camera": "camera", "objects": True}])
    until(lambda: "camera" in daemon.status()["setups"])
    for still in stills.values():
        stamp = int(1000 * (start + still.seconds))
        rig.producer.produce(rig.topic, still.jpeg, key="camera", timestamp=stamp)
    rig.producer.flush()
    until(lambda: daemon.metric("egzsl_frames_total") == len(stills), 600)
    right = wanted = offered = 0
    tracks = set()
    for (number, still), answer in zip(stills.items(), rig.predictions(len(stills)), strict=True):
        if still.seconds >= UNSCORED_SECONDS:
            found = [each for each in answer["objects"] if each["label"]]
            right += matches(truth[number], found)
            wanted, offered = wanted + len(truth[number]), offered + len(found)
            tracks |= {each["track"] for each in found}
    crops = daemon.metric("egzsl_object_encodings_total")
    wholes = len(stills) - daemon.metric("egzsl_frames_reused_total")
    seconds = daemon.metric("egzsl_stage_seconds_total", stage="objects")
    daemon.stop()
    return (
        f"recall {right / wanted:.1%}, precision {right / offered:.1%}, {len(tracks)} tracks, "
        f"{len(rig.events('object'))} events, {crops:.0f} crops, "
        f"{(crops + wholes) / len(stills):.2f} encodings a frame, "
        f"{1000 * seconds / len(stills):.1f} ms a frame for objects and their crops"
    )


def main(folder):
    truth = read_truth(folder / "boxes.csv")
    stills = dict(enumerate(Recording(str(folder / "clip.mp4")).stills(None)))
    rate = round(1 / (stills[1].seconds - stills[0].seconds))
    with arena() as field:
        for step in (1, rate):
            sent = {number: still for number, still in stills.items() if number % step == 0}
            print(f"{rate / step:g} a second: {measure(field.rig(), sent, truth)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
