"""The hyperparameters of the default evolution. One set of defaults serves all data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AdaptationConfig:
    base_weight: float = 0.8
    """The weight of the base classifier's logits in the blend."""
    frames_weight: float = 0.3
    """The least weight of the frames' discriminant. It gets more where its margins are small."""
    name_balancing: float = 0.85
    """From 0 to 1: how far the pseudo-labels of a class without shots are balanced."""
    shot_balancing: float = 0.4
    """The same for a class with shots, which are less often biased than a name."""
    skew_prior: float = 0.85
    """How far pseudo-labels follow the classes' shares instead, on a stream that is skewed."""
    prior_frames: float = 4.0
    """What the prior of a class's mean is worth."""
    ridge: float = 0.3
    """Added to the covariance, in mean variances."""
    momentum: float = 0.99
    """EGZSL's m1: a class's mean is an exponential moving average over its frames."""
