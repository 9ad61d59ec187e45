"""What a session learned, and what a run of sessions adds up to."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from egzsl_daemon.model.ios.config import IosConfig
from egzsl_daemon.model.ios.prompts import PromptPool


@dataclass(frozen=True, eq=False)
class TrainedSession:
    """Never changed once trained."""

    digest: str
    class_ids: list[str]
    spans: list[Tensor]
    """E. For a class that an earlier session taught too, this one's takes over."""
    anchors: Tensor
    names: Tensor
    """The classifiers that the names alone give."""
    keys: Tensor
    prompts: list[Tensor]
    key_map: Tensor
    mean_bias: Tensor
    """This and the key map are the base session's own. In a later one both are empty."""


def pool_of(sessions: Sequence[TrainedSession], config: IosConfig) -> PromptPool:
    keys = torch.cat([session.keys for session in sessions])
    prompts = [prompt for session in sessions for prompt in session.prompts]
    return PromptPool(config, sessions[0].key_map, keys, prompts)


def classes_of(sessions: Sequence[TrainedSession]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The latest span and the latest anchor of each class, by its id."""
    spans: dict[str, Tensor] = {}
    anchors: dict[str, Tensor] = {}
    for session in sessions:
        spans.update(zip(session.class_ids, session.spans, strict=True))
        anchors.update(zip(session.class_ids, session.anchors, strict=True))
    return spans, anchors
