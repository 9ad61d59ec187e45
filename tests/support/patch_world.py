"""Made-up fixed cameras, as embeddings and patch tokens: a scene with one small thing in it."""

import numpy as np

from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.cameras.patches import CameraView, Patches
from egzsl_daemon.model.linear import unit
from egzsl_daemon.model.training_set import TaughtClass, TrainingSet
from support.world import World

GRID, WIDTH, HOUR = 6, 48, 3600


class PatchWorld(World):
    """The whole picture shows mostly the weather. Four patches show the thing."""

    def __init__(self, classes=6, seed=0):
        super().__init__(classes, sense=0, seed=seed)
        self.things = unit(self.random.standard_normal((classes, WIDTH)))
        self.rows = []

    def view(self, camera, thing, weather=0, taken_at=0, corner=None, sensitivity=1, edge=None):
        fixed = np.random.default_rng(list(camera.encode()))
        tokens = unit(fixed.standard_normal((GRID, GRID, WIDTH)))
        row, column = corner or self.random.integers(0, GRID - 1, 2)
        if thing is not None:
            tokens[row : row + 2, column : column + 2] = self.things[thing]
        if edge is not None:
            tokens[:, 0] = self.things[edge]
        tokens = tokens.reshape(-1, WIDTH) + self.random.normal(0, 0.05, (GRID**2, WIDTH))
        place = unit(fixed.standard_normal(self.dimension))
        sky = unit(np.random.default_rng(weather).standard_normal(self.dimension))
        x = self.pictures + 0.3 * place + 0.15 * sky + 0.1 * self.directions(1)[0]
        patches = Patches.of(tokens, np.ones((GRID, GRID), bool))
        return unit(x[None])[0], CameraView(camera, patches, taken_at, sensitivity, "/" in camera)

    def views(self, count, *arguments, **options):
        x, views = zip(*(self.view(*arguments, **options) for _ in range(count)), strict=True)
        return np.array(x), views

    def add_shots(self, label, camera, thing, count=5, **options):
        self.rows += [(label, *self.view(camera, thing, **options)) for _ in range(count)]

    def lesson(self, previous=None):
        labels, x, views = zip(*self.rows, strict=True)
        labels, ids = np.array(labels), tuple(f"shot{row}" for row in range(len(x)))
        classes = tuple(TaughtClass(f"id{c}", f"kind{c}") for c in range(labels.max() + 1))
        shots = TrainingSet(classes, ids, np.array(x), labels, np.ones_like(labels), 1, views)
        return teach(shots, self, previous=previous)
