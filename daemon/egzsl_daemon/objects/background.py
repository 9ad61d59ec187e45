"""What a camera shows when nothing is there, kept by OpenCV's mixture of Gaussians (MOG2)."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from egzsl_daemon.arrays import Mask, Pixels
from egzsl_daemon.objects.alignment import STILL, Alignment, Motion, apart, steadied
from egzsl_daemon.objects.light import evened, excess, gains, relit

MEMORY_SECONDS = 60
"""A new look that is not held becomes background in a tenth of this."""
LEARN_SECONDS, LONGEST_STEP_SECONDS = 0.5, 3
"""It learns by the clock, so it behaves and costs alike at any frame rate."""
NOISE = 6
"""In levels of 255: the least deviation that a pixel is assumed to have."""
CLUTTER = 5
"""How many times the mean change around it a pixel's change must be."""
DENSE = 0.45
"""Where this share of pixels differs, those that do not are parts of a thing, and no clutter."""
DARKEST_SHADOW = 0.6
LEAST_SHAKE = 0.5
"""In pixels."""
MOST_GAIN, MOST_SHIFT = 2.2, 0.08
"""Past this change of light, or this share of the picture, the background no longer fits."""

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_AROUND = 31, 31


class Comparison(NamedTuple):
    frame: Pixels
    """Steadied and relit to match the background."""
    motion: Motion
    foreground: Pixels
    """1 where it differs, and 0 elsewhere."""
    changed: float
    """The share of the picture that differs, with shadows and clutter."""
    fits: bool
    """The light and the camera's aim are still close to the background's."""


class Scenery:
    """One picture of the background, with what is worked out from it when first needed."""

    def __init__(self, picture: Pixels) -> None:
        self.picture = picture
        slack = np.full_like(picture, 2 * NOISE)
        self._darkest = cv2.subtract(cv2.erode(picture, _NEIGHBOURS), slack)
        self._brightest = cv2.add(cv2.dilate(picture, _NEIGHBOURS), slack)

    @cached_property
    def alignment(self) -> Alignment:
        return Alignment(self.picture)

    def unexplained(self, frame: Pixels) -> Pixels:
        """What no neighbouring pixel accounts for. A blurred or trembling edge is accounted for."""
        outside = cv2.inRange(frame, self._darkest, self._brightest) == 0
        return np.asarray(cv2.medianBlur(outside.view(np.uint8), 3))

    def beyond_clutter(self, frame: Pixels, unexplained: Pixels) -> Pixels:
        """Among leaves or ripples, a pixel must differ by much more than those around it do."""
        change = cv2.cvtColor(cv2.absdiff(frame, self.picture), cv2.COLOR_RGB2GRAY)
        rest = np.asarray(1 - cv2.dilate(unexplained, _NEIGHBOURS), np.uint8)
        total, count = (cv2.boxFilter(each, cv2.CV_32F, _AROUND) for each in (change * rest, rest))
        most = excess(frame, self._darkest, self._brightest) + np.float32(2 * NOISE)
        dense = cv2.boxFilter(unexplained, cv2.CV_32F, _AROUND) > DENSE
        kept = unexplained & (dense | (most * count >= CLUTTER * total))
        return np.asarray(cv2.medianBlur(kept, 3))


class Background:
    def __init__(self, picture: Pixels) -> None:
        self._scenery = Scenery(picture)
        self._unlearned = 0.0
        self._motion = STILL
        self._model = model = cv2.createBackgroundSubtractorMOG2()
        model.setNMixtures(3)
        model.setVarMin(NOISE**2)
        model.setVarInit(2 * NOISE**2)
        model.setVarMax(10 * NOISE**2)
        model.setShadowThreshold(DARKEST_SHADOW)
        model.apply(picture, learningRate=1)

    @property
    def picture(self) -> Pixels:
        return self._scenery.picture

    def compare(self, frame: Pixels) -> Comparison:
        light = gains(self.picture[::8, ::8], frame[::8, ::8])
        lit = relit(frame, light)
        frame, foreground = self._steadied(lit, self._motion)
        if foreground.any():  # A quiet frame needs none of the dearer steps.
            motion = self._scenery.alignment.motion(lit)
            if motion is not None and apart(motion, self._motion, lit) >= LEAST_SHAKE:
                motion = STILL if apart(motion, STILL, lit) < LEAST_SHAKE else motion
                other, rest = self._steadied(lit, motion)
                # The corners may have followed a passing thing, and not the ground.
                if np.count_nonzero(foreground > rest) > 1.2 * np.count_nonzero(rest > foreground):
                    frame, foreground, self._motion = other, rest, motion
        if changed := np.count_nonzero(foreground) / foreground.size:
            verdicts = np.asarray(self._model.apply(frame, learningRate=0), np.uint8)
            foreground = self._scenery.beyond_clutter(frame, foreground)
            foreground = _without_shadows(foreground, verdicts)
        aimed = apart(self._motion, STILL, lit) < MOST_SHIFT * max(lit.shape)
        fits = aimed and np.abs(np.log(light)).max() < np.log(MOST_GAIN)
        return Comparison(frame, self._motion, foreground, changed, bool(fits))

    def learn(self, frame: Pixels, held: Mask, seconds: float) -> None:
        """Nothing is learned where `held` is set, so a thing that stops there stays foreground."""
        self._unlearned += seconds
        if self._unlearned < LEARN_SECONDS:
            return
        rate = min(self._unlearned, LONGEST_STEP_SECONDS) / MEMORY_SECONDS
        self._unlearned = 0.0
        shown = cv2.copyTo(self.picture, held.view(np.uint8), frame.copy())
        usual = self._model.apply(shown, learningRate=rate) == 0
        blend = cv2.addWeighted(shown, 0.25, self.picture, 0.75, 0)
        picture = self.picture.copy()
        cv2.copyTo(blend, usual.view(np.uint8), picture)
        self._scenery = Scenery(picture)

    def _steadied(self, frame: Pixels, motion: Motion) -> tuple[Pixels, Pixels]:
        frame = evened(steadied(frame, motion, self.picture), self.picture)
        return frame, self._scenery.unexplained(frame)


def _without_shadows(unexplained: Pixels, verdicts: Pixels) -> Pixels:
    """MOG2 takes a grey shirt for a shadow, but no shadow has a thing both above and below it."""
    sure, differs = unexplained & (verdicts == 255), unexplained & (verdicts > 0)
    column = np.ones((len(sure) // 8 * 2 + 1, 1), np.uint8)
    between = cv2.erode(cv2.dilate(sure, column), column, borderValue=(0,))
    return np.asarray(sure | differs & (between > 0))
