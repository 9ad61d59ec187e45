"""Connected patches of foreground, less those that only light or a departure has made."""

import math
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.arrays import Mask, Pixels
from egzsl_daemon.objects import boxes
from egzsl_daemon.objects.boxes import Boxes
from egzsl_daemon.objects.light import excess

LEAST_AREA = 0.0004
"""As a share of the picture."""
MOST_BLOBS = 64
CLEAR_OUTLINE, FAINT_OUTLINE = 1.5, 0.7
"""How many times sharper than in the background an outline is for a thing, and for no ghost."""
COARSE_PIXELS = 12
"""An outline that is not clear is also judged with the blob reduced to this side."""
SAME_PATTERN = 0.85
"""The correlation from which a patch is the background, lit otherwise or nudged."""
SWAY, FOREIGN = 7, 0.25
"""A thing has this share of colours that the background lacks within so many pixels."""

_MARGIN = 3
_BRIDGE = np.ones((7, 3), np.uint8)  # Things stand upright, and break across at a belt or a window.


@dataclass(frozen=True, eq=False)
class Blob:
    box: Boxes
    mask: Mask
    """Of the box's size."""
    sharp: bool
    """Its outline is much sharper than it was in the background."""
    foreign: bool
    """It has colours that the background lacks around it, so nothing has merely swayed."""

    @property
    def clear(self) -> bool:
        return self.sharp and self.foreign

    @classmethod
    def joining(cls, parts: list[Self]) -> Self:
        box = boxes.union(np.array([part.box for part in parts]))
        mask = np.zeros(boxes.size(box).astype(int)[::-1], bool)
        for part in parts:
            mask[boxes.window(part.box - np.tile(box[:2], 2))] |= part.mask
        return cls(box, mask, any(p.sharp for p in parts), any(p.foreign for p in parts))


def find_blobs(foreground: Pixels, frame: Pixels, background: Pixels) -> tuple[list[Blob], bool]:
    """The largest ones, and whether any had to be left out."""
    if not foreground.any():
        return [], False
    closed = cv2.morphologyEx(foreground, cv2.MORPH_CLOSE, _BRIDGE)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(closed)
    areas = stats[1:, cv2.CC_STAT_AREA]
    large = np.argsort(-areas)[: np.count_nonzero(areas >= LEAST_AREA * closed.size)] + 1
    blobs = []
    for label in large[:MOST_BLOBS]:
        left, top, width, height, area = stats[label]
        box = np.array([left, top, left + width, top + height], float)
        wide = boxes.window(box, _MARGIN)
        now, before = frame[wide], background[wide]
        outline = _outline_ratio(labels[wide] == label, now, before)
        if outline <= CLEAR_OUTLINE and (step := round(math.sqrt(area) / COARSE_PIXELS)) > 1:
            # Leaves and gravel have edges everywhere, but not when they are seen from afar.
            around = boxes.window(box, _MARGIN * step)
            parts = (labels[around] == label).astype(np.float32), frame[around], background[around]
            outline = max(outline, _outline_ratio(*(_reduced(each, step) for each in parts)))
        if outline > FAINT_OUTLINE and _correlation(now, before) < SAME_PATTERN:
            mask = labels[boxes.window(box)] == label
            foreign = _foreign(box, mask, frame, background) > FOREIGN
            blobs.append(Blob(box, mask, outline > CLEAR_OUTLINE, foreign))
    return blobs, len(large) > MOST_BLOBS


def _reduced(picture: NDArray[Any], step: int) -> NDArray[Any]:
    sides = [math.ceil(side / step) for side in picture.shape[1::-1]]
    return cv2.resize(picture, sides, interpolation=cv2.INTER_AREA)


def _outline_ratio(mask: NDArray[Any], now: Pixels, before: Pixels) -> float:
    """A thing has an edge along its outline. A ghost, left where one stood, had it before."""
    soft = cv2.GaussianBlur(mask.astype(np.float32), (5, 5), 0)
    across, down = cv2.Sobel(soft, -1, 1, 0), cv2.Sobel(soft, -1, 0, 1)
    rim = np.nonzero((across != 0) | (down != 0))
    x, y = across[rim][:, None], down[rim][:, None]
    floor = 8 * np.hypot(x, y).sum() + 1e-6  # Two flat pictures come out even.

    def step(picture: Pixels) -> float:
        dx, dy = cv2.Sobel(picture, cv2.CV_16S, 1, 0), cv2.Sobel(picture, cv2.CV_16S, 0, 1)
        return float(np.abs(dx[rim] * x + dy[rim] * y).sum() + floor)

    return step(now) / step(before)


def _foreign(box: Boxes, mask: Mask, frame: Pixels, background: Pixels) -> float:
    """The share of it that no swaying of the background could have made."""
    wide, near = boxes.window(box, SWAY), np.ones((2 * SWAY + 1,) * 2, np.uint8)
    darkest, brightest = cv2.erode(background[wide], near), cv2.dilate(background[wide], near)
    inner = boxes.window(box - np.tile([wide[1].start, wide[0].start], 2))
    return float((excess(frame[wide], darkest, brightest)[inner][mask] > 20).mean())


def _correlation(now: Pixels, before: Pixels) -> float:
    """The best within a few pixels."""
    now_grey, before_grey = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (now, before))
    if now_grey.min() == now_grey.max():  # OpenCV says that a flat patch matches anything.
        return 0.0
    wider = np.pad(before_grey, _MARGIN, "edge")
    return float(cv2.matchTemplate(wider, now_grey, cv2.TM_CCOEFF_NORMED).max())
