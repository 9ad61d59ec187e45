"""Undoes a camera's shake."""

import cv2
import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.arrays import Pixels

Motion = NDArray[np.float64]
"""A 2 x 3 matrix, from a point of the background to the same point of a frame."""

STILL: Motion = np.eye(2, 3)
CORNERS, LEAST_CORNERS = 60, 8
MOST_ZOOM = 0.02
"""A camera that shakes comes no nearer."""

_PATCH = 15, 15


class Alignment:
    def __init__(self, background: Pixels) -> None:
        self._grey = cv2.cvtColor(background, cv2.COLOR_RGB2GRAY)
        spacing = max(self._grey.shape) / 24
        self._corners = cv2.goodFeaturesToTrack(self._grey, CORNERS, 0.01, spacing)

    def motion(self, frame: Pixels) -> Motion | None:
        """How the camera has moved, by the largest group of corners that agree on it."""
        corners = self._corners
        if corners is None or len(corners) < LEAST_CORNERS:
            return None
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        moved, _, _ = cv2.calcOpticalFlowPyrLK(
            self._grey, grey, corners, corners.copy(), winSize=_PATCH
        )
        motion, agree = cv2.estimateAffinePartial2D(corners, moved, ransacReprojThreshold=2)
        if agree.sum() < LEAST_CORNERS or abs(np.hypot(*motion[0, :2]) - 1) > MOST_ZOOM:
            return None
        return np.asarray(motion, np.float64)


def apart(a: Motion, b: Motion, picture: Pixels) -> float:
    """In pixels, the most by which two motions differ anywhere in the picture."""
    height, width = picture.shape[:2]
    return float(
        np.abs((a - b) @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]).max()
    )


def steadied(frame: Pixels, motion: Motion, background: Pixels) -> Pixels:
    """What has swung out of the frame is filled in from the background."""
    if motion is STILL:
        return frame
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    sides = frame.shape[1::-1]
    result = background.copy()
    cv2.warpAffine(frame, motion, sides, result, flags, cv2.BORDER_TRANSPARENT)
    return result
