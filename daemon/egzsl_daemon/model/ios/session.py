"""What a session learned, and what a run of sessions adds up to."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from egzsl_daemon.model.ios.config import IosConfig
from egzsl_daemon.model.ios.prompts import PromptPool


class IosClass(NamedTuple):
    origin: Hashable
    """Equal only for equal spans."""
    span: Tensor
    anchor: Tensor
    by_name: Tensor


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


def classes_of(sessions: Sequence[TrainedSession]) -> dict[str, IosClass]:
    """By id, each as the latest session to teach it left it."""
    return {
        class_id: IosClass((s.digest, class_id), *tensors)
        for s in sessions
        for class_id, *tensors in zip(s.class_ids, s.spans, s.anchors, s.names, strict=True)
    }
