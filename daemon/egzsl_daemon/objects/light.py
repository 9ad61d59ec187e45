"""Undoes a change of light: over the whole picture, as exposure makes, or in part, as clouds do."""

import math
from functools import reduce

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from egzsl_daemon.arrays import Pixels

CELLS, WINDOW_CELLS = 48, 15
"""Along the longer side. What fills less than half of a window is never taken for light."""
MOST_SHADE, LEAST_SHADE = math.log(4), math.log(1.05)
MOST_TINT = math.log(1.15)
"""Between the colours' gains. Light changes them alike, and most things do not."""

_STEPS = 127 / MOST_SHADE  # OpenCV takes wide medians only of bytes.


def gains(wanted: Pixels, given: Pixels) -> NDArray[np.float64]:
    """By colour, what makes most of the given pixels as bright as the wanted ones."""
    return np.asarray(np.median(((wanted + 1.0) / (given + 1.0)).reshape(-1, 3), axis=0))


def relit(picture: Pixels, by: NDArray[np.float64]) -> Pixels:
    return np.asarray(cv2.transform(picture, np.diag(by)))


def excess(frame: Pixels, darkest: MatLike, brightest: MatLike) -> Pixels:
    """How far each pixel lies outside its bounds, in the colour that does so most."""
    by_colour = cv2.max(cv2.subtract(frame, brightest), cv2.subtract(darkest, frame))
    return np.asarray(reduce(cv2.max, cv2.split(by_colour)))


def evened(frame: Pixels, background: Pixels) -> Pixels:
    """The frame, with each wide stretch of it as bright as it is in the background."""
    step = math.ceil(max(frame.shape[:2]) / CELLS)
    shade = np.log((background[::step, ::step] + 4.0) / (frame[::step, ::step] + 4.0))
    neutral = np.ptp(shade, axis=2) < MOST_TINT
    shade = shade.mean(axis=2)
    shade[~neutral | (np.abs(shade) > MOST_SHADE)] = 0
    codes = cv2.medianBlur(np.rint(128 + _STEPS * shade).astype(np.uint8), WINDOW_CELLS)
    shade = (codes.astype(np.float32) - 128) / _STEPS
    if np.abs(shade).max() < LEAST_SHADE:
        return frame
    gain = cv2.resize(np.exp(shade), frame.shape[1::-1])
    return np.asarray(cv2.multiply(frame, cv2.merge([gain] * 3), dtype=cv2.CV_8U))
