"""The head of a fixed camera: it tells the camera's own classes apart, and new things from them.

Shots of a class often come from one visit, and share its light and weather. So a linear head,
which sees the whole picture, is only one of three experts here. The others are the names, which
have seen no shot, and the foreground's patches, which leave the scene out.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from egzsl_daemon.arrays import Floats, Indexes
from egzsl_daemon.model.cameras.patches import Patches, foreground
from egzsl_daemon.model.cameras.prototypes import Prototypes
from egzsl_daemon.model.cameras.references import References
from egzsl_daemon.model.cameras.shots import SAME_PLACE, CameraShots
from egzsl_daemon.model.cameras.visits import visits_of
from egzsl_daemon.model.fitting import Fit, fit_linear_head
from egzsl_daemon.model.holdout import FOLDS
from egzsl_daemon.model.linear import Linear, softmax
from egzsl_daemon.model.names import Names
from egzsl_daemon.model.stacking import Prior, Trial, fit_stacking_weights
from egzsl_daemon.model.training_set import TrainingSet

# The weights of the linear head, the names and the foreground. Shots that are right when held out
# leave them as they are, since twins always are. Only mistakes move them.
PRIOR = Prior(
    mean=np.array([0.25, 0.7, 6.5], np.float32),
    deviation=np.array([0.15, 0.25, 2], np.float32),
    least=np.zeros(3, np.float32),
)
# A sure answer raises the anomaly threshold by this share.
SURE_ALLOWANCE = 0.1
# The names vouch for a frame if they alone give it this score, and their lead is at most this
# many logits less than on the shots.
NAMES_SURE, NAME_SLACK = 0.9, 3.0


@dataclass(frozen=True)
class Judgement:
    logits: Floats
    """For the head's own classes."""
    foreground: Floats
    anomalies: Floats
    """The distance from each patch to the nearest in the references, in thresholds."""
    near: bool
    """The whole picture is like some shot."""
    named: bool
    """The names vouch for the frame, however new its scene."""


class CameraHead:
    def __init__(self, training_set: TrainingSet, shots: CameraShots, names: Names) -> None:
        every, rows = np.array(shots.every), np.array(shots.with_patches)
        self.classes, all_labels = np.unique(training_set.labels[every], return_inverse=True)
        self._names = Names(names.vectors[self.classes], names.generic, names.scale)
        x, places = training_set.embeddings[every], np.searchsorted(every, rows)
        self.shot_ids = tuple(training_set.shot_ids[row] for row in rows)
        self.shots, self.labels = x[places], all_labels[places]

        # Of these shots alone, so that no other camera's lesson changes this one's answers.
        fit = fit_linear_head(self._names, x, all_labels)
        self._linear, self._by_name = fit.linear, _earned_names(self._names, x, all_labels)
        self._leads = np.bincount(all_labels, self._names.lead(x)) / np.bincount(all_labels)
        views = [view for row in rows if (view := training_set.views[row])]
        # Regions that share their shots lie side by side, as parking spaces do, and so the edges
        # of each show what is in its neighbours.
        self._centred = all(v.is_region for v in views) and len({v.camera for v in views}) > 1
        patches = [view.patches for view in views if view.patches]
        self._references = References(patches, self.labels, self._centred)
        self.visits = visits_of(views, self.labels)
        self.digest = _digest(training_set, shots, self._centred)
        """Equal for heads that give equal foregrounds for the same classes."""
        self.prototypes = Prototypes.fit(self._references.foregrounds, self.labels)

        experts = self._held_out(fit, places)
        self.stacking_weights = PRIOR.mean
        if len(self.classes) > 1:
            trial = Trial.ranked(experts, self.labels, PRIOR)
            self.stacking_weights = fit_stacking_weights(PRIOR, len(self.classes), [trial])
        self.held_out_logits: Floats = experts @ self.stacking_weights
        self._judged = WeakKeyDictionary[Patches, tuple[Floats, Judgement]]()

    def judge(self, x: Floats, patches: Patches) -> Judgement:
        """A reused view brings the same patches again, and is judged only once."""
        judged = self._judged.get(patches)
        if judged is None or not np.array_equal(judged[0], x):
            judged = self._judged[patches] = x.copy(), self._judge(x, patches)
        return judged[1]

    def _judge(self, x: Floats, patches: Patches) -> Judgement:
        tokens, frame = patches.tokens(), x[None]
        distances = self._references.bank.distances(tokens)
        pooled = foreground(tokens, distances, patches.window() if self._centred else None)
        whole, by_name = self._linear(frame), self._by_name(frame)
        logits = self.stacking_weights @ np.vstack(
            [whole, by_name, self.prototypes.logits(pooled[None])]
        )
        best = int(logits.argmax())
        near = 2 - 2 * np.max(self.shots @ x) < SAME_PLACE * self._names.cosine_per_logit
        named = (
            len(self.classes) > 1
            and softmax(by_name * PRIOR.mean[1])[0, best] > NAMES_SURE
            and self._names.lead(frame)[0] > self._leads[best] - NAME_SLACK
        )
        nearest = distances.min(axis=0)
        margin = float(np.ptp(np.sort(softmax(logits[None])[0])[-2:]))
        threshold = self._references.thresholds[best].for_picture(nearest)
        anomalies = nearest / (threshold * (1 + SURE_ALLOWANCE * margin))
        return Judgement(logits, pooled, anomalies, bool(near), bool(named))

    def logits_with(self, found: Judgement, evolved: Prototypes | None) -> Floats:
        if evolved is None or evolved is self.prototypes:
            return found.logits
        change = evolved.logits(found.foreground[None]) - self.prototypes.logits(
            found.foreground[None]
        )
        return np.asarray(found.logits + self.stacking_weights[-1] * change[0], np.float32)

    @cached_property
    def logits_by_visit(self) -> Floats:
        """Each shot's logits without its visit. NaN if its class has no other visit."""
        x, labels, foregrounds = self.shots, self.labels, self._references.foregrounds
        logits = np.full((len(x), len(self.classes)), np.nan, np.float32)
        folds = np.where(np.isin(labels, labels[self.visits > 0]), self.visits % FOLDS, -1)
        for fold in np.unique(folds[folds >= 0]):
            out, rest = folds == fold, folds != fold
            experts = [
                fit_linear_head(self._names, x[rest], labels[rest]).linear(x[out]),
                _earned_names(self._names, x[rest], labels[rest])(x[out]),
                Prototypes.fit(foregrounds[rest], labels[rest]).logits(foregrounds[out]),
            ]
            logits[out] = np.stack(experts, axis=-1) @ self.stacking_weights
        return logits

    def _held_out(self, fit: Fit, places: Indexes) -> Floats:
        """Shots x classes x experts, over the linear head's own folds."""
        foregrounds, labels = self._references.foregrounds, self.labels
        whole, by_patches = fit.linear(self.shots), self.prototypes.logits(foregrounds)
        for held_out in fit.held_out:
            out = np.isin(places, held_out.fold.rows)
            whole[out] = held_out.model(self.shots[out])
            out &= np.isin(labels, labels[~out])
            rest = Prototypes.fit(foregrounds[~out], labels[~out])
            by_patches[out] = rest.logits(foregrounds[out])
        return np.stack([whole, self._by_name(self.shots), by_patches], axis=-1)


def _digest(training_set: TrainingSet, shots: CameraShots, centred: bool) -> str:
    rows, labels = shots.with_patches, training_set.labels
    facts = [f"{training_set.shot_ids[r]} {training_set.classes[labels[r]].id}" for r in rows]
    order = [training_set.classes[label].id for label in np.unique(labels[list(rows)])]
    pooling = ["centred"] if centred else []
    return hashlib.sha256("\n".join(facts + order + pooling).encode()).hexdigest()[:16]


def _earned_names(names: Names, x: Floats, labels: Indexes) -> Linear:
    """The text logits without their head starts, times the lead that they give the right class.

    That is the log-likelihood ratio for logits of unit variance. Names that say nothing get 0.
    """
    text = names.centred * np.float32(names.scale)
    means = np.stack([x[labels == c].mean(axis=0) for c in range(len(text))])
    centred = Linear(text, -text @ means.mean(axis=0))
    lead = float(centred(means).trace()) / max(len(text) - 1, 1)
    return centred * max(lead, 0)
