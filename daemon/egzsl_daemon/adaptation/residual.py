"""What the default evolution adds to the base classifier's logits."""

from dataclasses import dataclass

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.linear import Linear


@dataclass(frozen=True)
class Residual:
    change: Linear
    support: Floats
    """By class, how much of `change` applies to a frame that the base classifier puts there.

    An answer is overruled only as far as frames of its class have been seen.
    """
    most_logits: float
    """That `change` gives any class over the base classifier's answer."""
    log_prior: Floats

    def __call__(self, x: Floats, frozen: Floats) -> Floats:
        logits, best = self.change(x), frozen.argmax(axis=1)[:, None]
        logits *= self.support[best]
        np.minimum(logits, np.take_along_axis(logits, best, axis=1) + self.most_logits, out=logits)
        logits += frozen
        logits += self.log_prior
        return logits
