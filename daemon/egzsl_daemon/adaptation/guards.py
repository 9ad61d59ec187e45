"""Measures of how far self-training can rely on a stream, from 0 (not at all) to 1."""

import numpy as np
from scipy.special import entr

from egzsl_daemon.adaptation.config import AdaptationConfig
from egzsl_daemon.adaptation.pseudo_labels import count_votes
from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.linear import unit
from egzsl_daemon.model.names import Names

# Enough frames to estimate a statistic of the stream.
SAMPLE = 256
NEAREST = 5
SCENE_DIMENSIONS = 128


def name_relevance(names: Names, covariance: Floats, config: AdaptationConfig) -> float:
    """Whether the names describe what varies: their scores vary more than generic words' do.

    A long list of names is much like the generic words, so less is asked of each name on it.
    """

    def variance(words: Floats) -> float:
        words = words - words.mean(axis=0)
        return float((words @ covariance * words).sum() / ((words**2).sum() + 1e-12))

    ratio = variance(names.vectors) / (variance(names.generic) + 1e-12)
    return _soft_step((len(names.vectors) + 2) * ratio, config.name_relevance)


def class_coverage(logits: Floats, lagging: bool, config: AdaptationConfig) -> float:
    """Whether the stream holds many of the classes.

    `lagging` says that the frames are a slow sample. The newest of them then show a narrowing
    stream long before the rest.
    """
    overall = _share_of_classes(logits)
    coverage = _soft_step(overall, config.class_coverage)
    if coverage and lagging:
        recent = _share_of_classes(logits[-max(SAMPLE, 3 * logits.shape[1]) :])
        coverage *= _soft_step(recent / overall, config.recent_coverage)
    return coverage


def classifier_bias(
    whitened: Floats, logits: Floats, offsets: Floats, config: AdaptationConfig
) -> float:
    """Whether uneven answers come from a biased classifier, and not from an uneven stream.

    Balancing `offsets` move frames from the commonest answers to the rarest. If those were
    overlooked, the moved frames lie among others with their new label. If they are just rare, the
    moved frames are the fringe of a common class, and lie among frames that kept the old one.
    """
    before, after = logits.argmax(axis=1), (logits + offsets).argmax(axis=1)
    moved = np.flatnonzero(before != after)[-SAMPLE:]
    cosines = whitened[moved] @ whitened.T
    # Views of one scene are no evidence for each other.
    cosines[cosines > min(config.same_scene)] = -1
    count = min(NEAREST, len(logits) - 1)
    around = after[np.argpartition(-cosines, count, axis=1)[:, :count]]
    new, old = ((around == labels[moved, None]).sum() for labels in (after, before))
    return _soft_step((new + 1) / (new + old + 2), config.classifier_bias)


def scene_votes(whitened: Floats, config: AdaptationConfig) -> Floats:
    """Each frame's share of one vote for its scene, where scenes come back. Otherwise it is 1.

    Counted in full, the views of a common class's few scenes would be balanced into other classes.
    """
    brief = unit(whitened[:, :SCENE_DIMENSIONS])
    counts = []
    for start in range(0, len(brief), SAMPLE):
        cosines = brief[start : start + SAMPLE] @ brief.T
        counts.append([(cosines > least).sum(axis=1) for least in config.same_scene])
    likely, sure = np.concatenate(counts, axis=1)
    repeated = _soft_step(sure.mean(), config.repeated_views)
    return np.asarray(np.maximum(likely, 1) ** -repeated, np.float32)


def distinct_scenes(votes: Floats) -> float:
    """Whether the frames show more than half as many scenes as there are frames."""
    return _soft_step(float(votes.mean()), 1 / 2)


def _share_of_classes(logits: Floats) -> float:
    """By the perplexity of the answers. One class and its mistakes count for nothing."""
    seen = float(np.exp(entr(count_votes(logits) / len(logits)).sum()))
    return (seen - 1.4) / max(logits.shape[1] - 1.4, 0.5)


def _soft_step(value: float, threshold: float) -> float:
    """From 0 at 15% below the threshold to 1 at 15% above it."""
    return float(np.interp(value / threshold, (0.85, 1.15), (0, 1)))
