"""A made-up embedding space, shaped like CLIP's, in which every frame's class is known."""

import zlib

import numpy as np

from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.linear import unit
from egzsl_daemon.model.training_set import TaughtClass, TrainingSet


class World:
    """Pictures and a text source. Class c is named "kind<c>"; `sense` is how apt the names are."""

    logit_scale = 100.0

    def __init__(self, classes=12, dimension=96, sense=0.6, noise=0.55, spread=1.0, seed=0):
        self.classes, self.dimension = classes, dimension
        self.random = np.random.default_rng(seed)
        self.pictures, self.texts = self.directions(2)
        self.looks = self.directions(classes)
        self.meanings = unit(sense * self.looks + np.sqrt(1 - sense**2) * self.directions(classes))
        self.noise, self.spread = noise, spread

    def directions(self, count):
        return unit(self.random.standard_normal((count, self.dimension)))

    def encode(self, texts):
        def meaning(text):
            if "kind" in text:
                return self.meanings[int(text.split("kind")[1].strip("."))]
            words = np.random.default_rng(zlib.crc32(text.encode()))
            return unit(words.standard_normal(self.dimension))

        rows = np.array([meaning(text) for text in texts]).reshape(-1, self.dimension)
        rows -= np.outer(rows @ self.pictures, self.pictures) * 0.9
        return unit(self.texts + 0.45 * rows)

    def frames(self, labels):
        variety = 0.25 * self.looks[labels] + self.noise * self.directions(len(labels))
        return unit(self.pictures + self.spread * variety)

    def stream(self, count, classes=None):
        labels = self.random.choice(self.classes if classes is None else classes, count)
        return self.frames(labels), labels

    def training_set(self, shots, background=()):
        """`shots` is a count for every class, or a count for each of the first classes."""
        counts = [shots] * self.classes if isinstance(shots, int) else shots
        labels = np.repeat(np.arange(len(counts)), counts)
        classes = tuple(
            TaughtClass(f"id{c}", f"kind{c}", background=c in background)
            for c in range(len(counts))
        )
        ids = tuple(f"shot{row}" for row in range(len(labels)))
        return TrainingSet(classes, ids, self.frames(labels), labels, np.ones_like(labels), 1)

    def teach(self, shots, background=()):
        return teach(self.training_set(shots, background), self)

    def betray_the_shots(self):
        """The second half of the classes now looks as the first did, and that moves far away."""
        half = self.classes // 2
        self.looks[half:] = self.looks[:half] + 0.7 * self.looks[half:]
        self.looks[:half] *= 2.5
        self.noise = 0.3

    def accuracy(self, learner, classes=None):
        """Of the taught model and of the evolved one, on the same new frames."""
        x, labels = self.stream(3000, classes)
        answers = learner.answer(x)
        return np.mean(answers.frozen == labels), np.mean(answers.top[:, 0] == labels)


def feed(learner, x, batch=64, partition=0, camera="camera"):
    """Answer and then learn, batch by batch. Returns each batch's progress."""
    batches = (x[start : start + batch] for start in range(0, len(x), batch))
    return [learner.learn(b, learner.answer(b), [camera] * len(b), partition) for b in batches]
