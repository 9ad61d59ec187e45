"""What guarded evolution does to the taught logits, and the evidence that limits it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import entr

from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.linear import Linear
from egzsl_daemon.model.names import Names

# The effective share of classes seen, from where a stream is narrow to where it is broad.
NARROW, BROAD = 0.22, 0.40
# The same for the newest frames, when every class has shots and so a skew is no name's bias.
SKEWED, EVEN = 0.45, 0.65
LEAST_STRENGTH = 0.03
FEW_FRAMES = 40
# The most logits that a change gives a class over the taught answer, so that a sure one stands.
SURE_LEAD = 8
# The share of a change that is held back on a skewed stream, whose rare classes are known badly.
CAUTION = 0.4
# How far the names' scores vary, in generic words' worth, from meaningless to meaningful.
IDLE_NAMES, LIVELY_NAMES = 10, 16
# A class is open to correction as its frames go from the one share of the average to the other.
SCARCE, PLENTIFUL = 0.2, 0.7
# A common class's bonus in logits, for each factor of e by which it is commoner than the average.
# On a narrow stream it follows the typical margin, which keeps the cost to absent classes small.
BROAD_BONUS = 0.5
NARROW_BONUS, BONUS_A_MARGIN, WIDEST_MARGIN = 0.05, 0.28, 1.7


@dataclass(frozen=True)
class Residual:
    change: Linear
    reach: Floats
    """By class, how much of `change` applies to a frame that the taught model puts there."""
    bonus: Floats

    @classmethod
    def none(cls, classes: int, dimension: int) -> Self:
        nothing = Linear.zeros(classes, dimension)
        return cls(nothing, nothing.bias, nothing.bias)

    def __call__(self, x: Floats, taught: Floats) -> Floats:
        logits, best = self.change(x), taught.argmax(axis=1)[:, None]
        logits *= self.reach[best]
        np.minimum(logits, np.take_along_axis(logits, best, axis=1) + SURE_LEAD, out=logits)
        logits += taught
        logits += self.bonus
        return logits


@dataclass(frozen=True)
class Evidence:
    """What the remembered frames support."""

    votes: Floats
    """Frames by the taught model's answer."""
    margin: float
    """The median lead of that answer over the next."""
    stickiness: float
    recent_breadth: float
    grounding: float
    """From 0 to 1: whether the taught model says anything about these frames."""
    skew: float = 0.0
    """From 0 to 1: whether some classes really are much commoner than others."""
    repeats: Floats | float = 1.0
    """By class, how often its scenes come back, against the average."""
    bonus_share: float = 1.0

    @property
    def breadth(self) -> float:
        """From 0, when a few classes make up the stream, to 1."""
        overall = float(_ramp(share_seen(self.votes), NARROW, BROAD))
        return min(overall, self.recent_breadth) * self.grounding

    def revise(self, proposal: Linear, found: Floats, balanced: Floats, worth: Floats) -> Residual:
        """As much of a proposed change as is supported.

        `found` and `balanced` count frames by pseudo-label, without and with balancing. `worth` is
        what one of them counts for.
        """
        # Frames that come in runs are labelled well enough to learn from on any stream.
        breadth = max(self.breadth, self.stickiness * self.grounding)
        count = float(self.votes @ worth)
        strength = max(breadth, LEAST_STRENGTH) * count / (count + max(len(self.votes), FEW_FRAMES))
        narrow = NARROW_BONUS + BONUS_A_MARGIN * min(self.margin, WIDEST_MARGIN)
        narrow *= self.grounding - breadth
        # In runs, a class's many frames are a few visits, and do not show it to be common.
        broad = strength * (1 - self.stickiness)
        bonus = narrow * _commonness(self.votes) + BROAD_BONUS * broad * _commonness(balanced)
        # A biased name can gather other classes' scenes, but cannot make them come back.
        bonus += broad * np.log(np.maximum(1, self.repeats))
        reach = _ramp(found / found.mean(), SCARCE, PLENTIFUL)
        change = proposal * (strength * (1 - CAUTION * self.skew))
        return Residual(change, reach, np.asarray(bonus * self.bonus_share, np.float32))


def grounding(names: Names, covariance: Floats) -> float:
    """The guard for names without shots. Names whose scores vary from frame to frame no more than
    those of generic words do not describe what varies, and nothing is built on them."""

    def liveliness(words: Floats) -> float:
        words = words - words.mean(axis=0)
        return float((words @ covariance * words).sum() / ((words**2).sum() + 1e-12))

    worth = len(names.vectors) * liveliness(names.vectors) / (liveliness(names.generic) + 1e-12)
    return float(_ramp(worth, IDLE_NAMES, LIVELY_NAMES))


def recent_breadth(votes: Floats, any_bare: bool) -> float:
    """Breadth by the newest frames' votes, which show a narrowing stream long before the rest."""
    return float(_ramp(share_seen(votes), *((NARROW, BROAD) if any_bare else (SKEWED, EVEN))))


def count_votes(logits: Floats) -> Floats:
    return np.bincount(logits.argmax(axis=1), minlength=logits.shape[1]).astype(np.float32)


def share_seen(votes: Floats) -> float:
    """The effective number of classes voted for, as a share of all."""
    seen = float(np.exp(entr(votes / votes.sum()).sum()))
    # One class and its mistakes count for nothing, however few classes there are.
    return (seen - 1.4) / max(len(votes) - 1.4, 0.5)


def _commonness(counts: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(1, (counts + 2) / (counts.mean() + 2))), np.float32)


def _ramp(value: Floats | float, low: float, high: float) -> Floats:
    return np.asarray(np.clip((value - low) / (high - low), 0, 1), np.float32)
