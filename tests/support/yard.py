"""A rendered fixed camera, over which things of known place can be moved."""

import io

import cv2
import numpy as np
from PIL import Image

from egzsl_daemon.pipeline.objects import crop_of
from egzsl_daemon.training.shots import kept_picture

WIDTH, HEIGHT = 320, 240
RED, BLUE, DARK = (200, 30, 30), (30, 40, 200), (20, 20, 20)


def texture(seed, grain, contrast):
    coarse = np.random.default_rng(seed).normal(size=(HEIGHT // grain, WIDTH // grain))
    return contrast * cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)[..., None]


def ground(seed=0):
    """Mottled paving, with painted marks whose edges betray any shake."""
    picture = np.array([125.0, 130, 120]) + texture(seed, 20, 8) + texture(seed, 4, 4)
    for x, y in np.random.default_rng(seed).integers(0, (WIDTH, HEIGHT), (14, 2)):
        picture[y : y + 5, x : x + 24] = 190
    return picture


class Yard:
    def __init__(self):
        self.ground = ground()
        self._noise = np.random.default_rng(0).normal(0, 2, (8, HEIGHT, WIDTH, 3))
        self._frames = 0

    def picture(self, things=(), light=1, shift=(0, 0), ground=None):
        """Each thing is a box in pixels, and a colour."""
        picture = (self.ground if ground is None else ground).copy()
        for (left, top, right, bottom), colour in things:
            cv2.rectangle(picture, (left, top), (right - 1, bottom - 1), colour, cv2.FILLED)
            cv2.circle(picture, ((left + right) // 2, top + 7), 3, (230, 200, 160), cv2.FILLED)
        motion = np.column_stack([np.eye(2), shift])
        picture = cv2.warpAffine(picture, motion, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
        self._frames += 1
        return (picture * light + self._noise[self._frames % 8]).clip(0, 255).astype(np.uint8)

    def jpeg(self, things=()):
        Image.fromarray(self.picture(things)).save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()


def shot(colour, seed, size=(16, 40)):
    """A thing as the daemon crops it."""
    thing = walker(20 + 50 * seed, 30 + 30 * seed, colour, size)
    crop = crop_of(fractions(thing), (WIDTH, HEIGHT))
    return kept_picture(Yard().jpeg([thing]), tuple(map(float, crop)))


def walker(x, y=100, colour=RED, size=(16, 40)):
    left, top = round(x), round(y)
    return (left, top, left + size[0], top + size[1]), colour


def fractions(thing):
    return np.array(thing[0]) / (WIDTH, HEIGHT, WIDTH, HEIGHT)
