"""The hyperparameters of the default evolution. One set of defaults serves all data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AdaptationConfig:
    # Pseudo-labels.
    rounds: int = 3
    """Of labelling the frames and fitting to them."""
    sharpening: float = 1.5
    """The inverse of the pseudo-labels' temperature."""
    neighbours: int = 8
    """How many frames before and after a frame, on its camera, are its prior."""
    name_balancing: float = 0.85
    """From 0 to 1: how far a class without shots is moved toward an equal share of the labels."""
    shot_balancing: float = 0.4
    """The same for a class with shots, which are less often biased than a name."""

    # The weight of a frame.
    visit_frames: float = 160
    """How many frames a visit is taken to have, in the design effect of correlated frames."""
    chance_correlation: float = 0.2
    """The correlation of successive frames that chance and wrong labels explain."""
    in_distribution: float = 2.5
    """The open-set score from which a frame has full weight. Below it, it may be an unknown."""

    # The discriminant of the frames.
    momentum: float = 0.998
    """EGZSL's m1: each class's mean, and its share of the stream, are moving averages."""
    prior_frames: float = 4
    """What the prior of a class's mean is worth."""
    ridge: float = 0.27
    """Added to the covariance, in mean variances. More is added while frames are few."""

    # The blend of the base classifier and that discriminant.
    frames_weight: float = 0.4
    """At least. The discriminant gets more where its margins would be too small to matter."""
    half_strength_frames: float = 60
    """The number of independent frames at which half of the blend is applied."""
    skew_discount: float = 0.4
    """The share that is held back on a skewed stream, whose rare classes are known badly."""
    most_logits: float = 8
    """What the blend may give a class over the base classifier's answer, so a sure one stands."""
    class_prior: float = 0.55
    """Logits for each factor of e by which a class is commoner than the average."""

    # Thresholds for the measures in guards.py.
    name_relevance: float = 15
    class_coverage: float = 0.31
    recent_coverage: float = 0.55
    classifier_bias: float = 0.42
    repeated_views: float = 2.2
    same_scene: tuple[float, float] = (0.6, 0.75)
    """The whitened cosines from which two frames are likely, and surely, views of one scene."""
    scene_ridge: float = 3
    """The ridge of that whitening. A small one would let sensor noise hide such views."""

    gate_tolerance: float = 0.02
    """The share of held-out shots that evolution may lose."""
    refit_share: float = 0.25
    """A fit is due when new frames reach this share of the old, so its cost stays flat."""
