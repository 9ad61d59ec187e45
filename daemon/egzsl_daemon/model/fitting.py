"""The linear head: one layer that joins what names say with what shots show."""

from dataclasses import dataclass

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.model.experts import Experts, Sums, fit_experts
from egzsl_daemon.model.holdout import SAMPLE, Fold, HeldOut
from egzsl_daemon.model.linear import Linear
from egzsl_daemon.model.names import Names
from egzsl_daemon.model.open_set import OpenSetDetector, Tests, cues
from egzsl_daemon.model.stacking import Prior, Trial, blend, fit_stacking_weights


@dataclass(frozen=True)
class Fit:
    linear: Linear
    open_set: OpenSetDetector
    shots: Sums | None = None
    held_out: tuple[HeldOut, ...] = ()


def fit_linear_head(names: Names, x: Floats, labels: Indexes) -> Fit:
    classes = len(names.vectors)
    if not len(x):
        weights = names.vectors * np.float32(names.scale)
        return Fit(Linear(weights, np.zeros(classes, np.float32)), OpenSetDetector(names))

    shots = Sums.of(x, labels, classes, origin=x.mean(axis=0))
    prior = Prior.given(shots.counts)

    def without(fold: Fold) -> Sums:
        return shots.without(x[fold.rows], labels[fold.rows])

    def trial(fold: Fold, experts: Experts) -> Trial:
        return Trial.of(experts, x[fold.sample], labels[fold.sample], prior)

    experts, geometry = fit_experts(names, shots)
    folds = Fold.by_shot(labels)
    rests = [without(fold) for fold in folds]
    refits = [fit_experts(names, rest) for rest in rests]
    groups = [[trial(fold, refit) for fold, (refit, _) in zip(folds, refits, strict=True)]]
    if not folds:  # One shot a class can still test the names, which have seen no shot.
        groups = [[Trial.of(experts.names_alone(), x[:SAMPLE], labels[:SAMPLE], prior)]]
    elif not shots.counts.all() and (class_folds := Fold.by_class(labels)):
        groups.append([trial(fold, fit_experts(names, without(fold))[0]) for fold in class_folds])
    stacking_weights = fit_stacking_weights(prior, classes, *groups)

    held_out, signs = [], [np.zeros((0, 4), np.float32)]
    for fold, rest, (refit, layout) in zip(folds, rests, refits, strict=True):
        model = blend(refit, stacking_weights)
        held_out.append(HeldOut(fold, rest, model))
        logits = np.where(layout.counts > 0, model(x[fold.sample]), -np.inf)
        signs.append(cues(names, layout, x[fold.sample], logits))
    tests = Tests.fit(
        np.concatenate(signs), name_weight=min(1.0, float(stacking_weights[:2].sum()))
    )
    return Fit(
        blend(experts, stacking_weights),
        OpenSetDetector(names, geometry, tests),
        shots,
        tuple(held_out),
    )
