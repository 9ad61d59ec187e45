"""How sure each view's answer is, on one scale for labels and for the lack of one."""

import numpy as np
from scipy.special import ndtr

from egzsl_daemon.pipeline.classify import Batch

SURE_ANOMALY = 1.1


def certainties(batch: Batch) -> list[float]:
    """From 0 to 1, one a view."""
    answers = batch.answers
    named = answers.known | answers.background
    # An unknown lies so many standard deviations below its threshold.
    found = np.where(named, answers.scores[:, :1].sum(axis=1), ndtr(-answers.in_distribution))
    for row in np.flatnonzero(~named):
        if batch.statuses[row] == "blank":
            found[row] = 1
        elif own := answers.by_camera[row]:
            found[row] = own.anomaly >= SURE_ANOMALY
    return list(found.tolist())
