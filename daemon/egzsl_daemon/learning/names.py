"""What the text encoder says about classes, before any picture is seen."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.learning.curriculum import TaughtClass
from egzsl_daemon.learning.linear import unit

# From the prompts that OpenAI published with CLIP.
TEMPLATES = (
    "a photo of a {}.",
    "itap of a {}.",
    "a bad photo of the {}.",
    "a photo of the large {}.",
    "a photo of the small {}.",
    "a low resolution photo of a {}.",
    "a close-up photo of a {}.",
    "a blurry photo of a {}.",
)


class TextSource(Protocol):
    @property
    def dimension(self) -> int: ...

    @property
    def logit_scale(self) -> float: ...

    def encode(self, texts: Sequence[str]) -> Floats:
        """One unit-length row a text."""


def name_vectors(classes: Sequence[TaughtClass], text: TextSource) -> Floats:
    """One unit-length row a class: the mean over the templates."""
    if not classes:
        return np.zeros((0, text.dimension), np.float32)
    phrases = [f"{c.name}, {c.description}" if c.description else c.name for c in classes]
    prompts = [template.format(phrase) for phrase in phrases for template in TEMPLATES]
    return unit(text.encode(prompts).reshape(len(classes), len(TEMPLATES), -1).mean(axis=1))
