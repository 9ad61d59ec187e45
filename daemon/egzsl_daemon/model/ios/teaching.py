"""From a training set to the head that serves it, training only the sessions not met before."""

import logging
from collections.abc import Sequence

import torch

from egzsl_daemon.encoder.models import cache_path
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.errors import UserError
from egzsl_daemon.model.ios.config import IosConfig
from egzsl_daemon.model.ios.head import Classifiers, IosHead
from egzsl_daemon.model.ios.plan import plan_sessions
from egzsl_daemon.model.ios.prompts import biased
from egzsl_daemon.model.ios.session import IosClass, TrainedSession, classes_of
from egzsl_daemon.model.ios.store import SessionStore
from egzsl_daemon.model.ios.tower import CONTEXT, Tower
from egzsl_daemon.model.ios.training import Trainer
from egzsl_daemon.model.names import TextSource
from egzsl_daemon.model.training_set import TrainingSet

log = logging.getLogger(__name__)

REVISION = 1
"""Raise it with any change to training, so that sessions kept on disk are trained again."""


def teach_ios(
    training_set: TrainingSet, text: TextSource, previous: object, config: IosConfig
) -> IosHead | None:
    """None until there is a base session. `previous` is the head before this one, if any."""
    if not isinstance(text, TextEncoder):
        raise TypeError("the IOS head trains through the text tower of a model folder")
    manifest = text.folder.manifest
    if not manifest.text.causal:
        raise UserError(
            f"--head ios needs a causal text encoder such as CLIP's, and {manifest.name} has "
            "another kind. Use --head linear with this model."
        )
    plans = list(plan_sessions(training_set, f"{REVISION} {manifest.fingerprint} {config}"))
    if not plans:
        return None

    if isinstance(previous, IosHead) and previous.tower.fingerprint == manifest.fingerprint:
        classifiers, known = previous.classifiers, {s.digest: s for s in previous.sessions}
    else:
        classifiers, known = Classifiers(Tower(text.folder)), {}
    store = SessionStore(cache_path() / "ios")
    sessions: list[TrainedSession] = []
    for number, plan in enumerate(plans, 1):
        session = known.get(plan.digest) or store.get(plan.digest)
        if session is None:
            log.info("Training IOS session %d of %d: %d shots", number, len(plans), len(plan.shots))
            session = Trainer(classifiers.tower, config, training_set, plan, sessions).train()
            store.put(session)
        sessions.append(session)
    classes = _served_classes(training_set, text, classifiers.tower, sessions)
    return IosHead(config, sessions, classes, classifiers)


def _served_classes(
    training_set: TrainingSet, text: TextSource, tower: Tower, sessions: Sequence[TrainedSession]
) -> list[IosClass]:
    served = classes_of(sessions)
    # An untrained class never learned to live with the bias, so its span starts with the mean
    # bias taken off. Its anchor is then the plain classifier of its name.
    base = sessions[0]
    untrained = {c.id: c.phrase for c in training_set.classes if c.id not in served}
    names = text.encode([f"{CONTEXT} {phrase}." for phrase in untrained.values()])
    for (class_id, phrase), name in zip(untrained.items(), torch.tensor(names), strict=True):
        span = biased(tower.span(phrase), -base.mean_bias)
        served[class_id] = IosClass((base.digest, None, phrase), span, name, name)
    return [served[c.id] for c in training_set.classes]
