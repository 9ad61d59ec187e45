"""Visits: shots that one camera took close together, and so share a visitor, light and weather."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from egzsl_daemon.arrays import Indexes
from egzsl_daemon.model.cameras.patches import CameraView

# A longer pause between two shots of a class begins a new visit.
PAUSE_SECONDS = 600


def visits_of(views: Sequence[CameraView], labels: Indexes) -> Indexes:
    """Each shot's visit, counted from 0 within its class."""
    visits = np.zeros(len(views), np.intp)
    for label in np.unique(labels):
        rows: list[int] = np.flatnonzero(labels == label).tolist()
        rows.sort(key=lambda row: _when(views[row]))
        for before, row in pairwise(rows):
            (last_camera, last_time), (camera, time) = _when(views[before]), _when(views[row])
            visits[row] = visits[before] + (
                camera != last_camera or time - last_time > PAUSE_SECONDS
            )
    return visits


def _when(view: CameraView) -> tuple[str, float]:
    return view.camera, view.taken_at
