"""A car park: a folder of whole frames, and spaces.csv with each space's label and box in each.

Its columns are file, space, label, left, top, right and bottom, and its rows are in time order.
"""

import csv
import io
import random

import numpy as np
from PIL import Image
from reuse_replay import Picture

SIDES = ("left", "top", "right", "bottom")
SHOTS, CHANGES = 5, 5
DAY = 86_400


class CarPark:
    CAMERA = "car-park"

    def __init__(self, folder):
        with (folder / "spaces.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        files = list(dict.fromkeys(row["file"] for row in rows))
        self.frames = [(folder / name).read_bytes() for name in files]
        self.boxes = {row["space"]: tuple(float(row[side]) for side in SIDES) for row in rows}
        labels = {(row["file"], row["space"]): row["label"] for row in rows}
        self.labels = np.array([[labels[name, space] for space in self.boxes] for name in files])
        self.early, self.later = range(len(files) // 5), range(len(files) // 5, len(files))

    def regions_csv(self):
        lines = [("name", *SIDES), *((space, *box) for space, box in self.boxes.items())]
        return "\n".join(",".join(map(str, line)) for line in lines)

    def shots(self, seed):
        """Of any spaces, in the earliest fifth of the frames."""
        every = [
            Picture(self.frames[index], self.CAMERA, index * DAY, str(label), space, box)
            for index in self.early
            for label, (space, box) in zip(self.labels[index], self.boxes.items(), strict=True)
        ]
        draw = random.Random(seed)
        by_class = (
            [each for each in every if each.label == name] for name in np.unique(self.labels)
        )
        return [shot for own in by_class for shot in draw.sample(own, SHOTS)]

    def score(self, indexes, answers):
        """The classes' mean recall, where unknown is wrong, and the share that is unknown."""
        truth, answers = self.labels[list(indexes)], np.array(answers, object)
        recalls = [np.mean(answers[truth == name] == name) for name in np.unique(truth)]
        return np.mean(recalls), np.mean(np.equal(answers, None))

    def with_changes(self, seed):
        """A frame; the same with five spaces pasted in from another day; and their new labels."""
        draw, differing = random.Random(seed), []
        while len(differing) < CHANGES:
            one, other = draw.sample(self.later, 2)
            differing = np.flatnonzero(self.labels[one] != self.labels[other]).tolist()
        picture, donor = (Image.open(io.BytesIO(self.frames[index])) for index in (one, other))
        spaces, changed = list(self.boxes), {}
        for place in draw.sample(differing, CHANGES):
            area = (
                np.multiply(self.boxes[spaces[place]], 2 * picture.size)
                .round()
                .astype(int)
                .tolist()
            )
            picture.paste(donor.crop(area), area)
            changed[spaces[place]] = str(self.labels[other, place])
        picture.save(file := io.BytesIO(), "JPEG", quality=90)
        return self.frames[one], file.getvalue(), changed
