"""What the text encoder says about classes, before any picture is seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.linear import log_sum_exp, unit
from egzsl_daemon.model.training_set import TaughtClass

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

# Broad kinds of things that a camera may see. They stand for "something else".
_ANYTHING = """
animal, bird, fish, insect, reptile, dog, cat, farm animal, wild animal, person, face, crowd,
hand, child, tree, flower, plant, grass, fruit, vegetable, meal, drink, bottle, package, box,
bag, toy, ball, tool, machine, appliance, computer, phone, screen, book, document, sign, logo,
drawing, painting, cartoon, diagram, pattern, texture, shape, piece of furniture,
piece of clothing, shoe, piece of jewellery, musical instrument, weapon, kitchen utensil,
container, lamp, car, truck, bicycle, train, boat, aircraft, building, house, tower, street,
room, kitchen, office, shop, factory, wall, floor, door, window, landscape, mountain, forest,
field, beach, sea, sky, rock, fire, smoke, metal surface, piece of wood, fabric, shadow,
dark scene, blank image, thing, object, scene
"""

KERNEL_RANK = 128
# Contrastive training drives the logit scale to about this. A lower one was never trained.
TRAINED_SCALE = 100


class TextSource(Protocol):
    @property
    def dimension(self) -> int: ...

    @property
    def logit_scale(self) -> float: ...

    def encode(self, texts: Sequence[str]) -> Floats:
        """One unit-length row a text."""


@dataclass(frozen=True, eq=False)
class Names:
    vectors: Floats
    """One unit-length row a class."""
    generic: Floats
    """One unit-length row a generic word."""
    scale: float
    """Turns a cosine between a text and a picture into a logit."""

    @classmethod
    def encode(cls, classes: Sequence[TaughtClass], text: TextSource) -> Self:
        if not classes:
            nothing = np.zeros((0, text.dimension), np.float32)
            return cls(nothing, nothing, text.logit_scale)
        prompts = [template.format(c.phrase) for c in classes for template in TEMPLATES]
        vectors = text.encode(prompts).reshape(len(classes), len(TEMPLATES), -1).mean(axis=1)
        generic = [TEMPLATES[0].format(word.strip()) for word in _ANYTHING.split(",")]
        return cls(unit(vectors), text.encode(generic), text.logit_scale)

    def logits(self, x: Floats) -> Floats:
        return np.asarray(x @ self.vectors.T * np.float32(self.scale))

    def lead(self, x: Floats) -> Floats:
        """In logits, how much better the names together fit each picture than generic words do."""
        return log_sum_exp(self.logits(x)) - self.generic_logit(x)

    def generic_logit(self, x: Floats) -> Floats:
        return log_sum_exp(x @ self.generic.T * np.float32(self.scale))

    @cached_property
    def centred(self) -> Floats:
        """What sets each name apart from the others."""
        return np.asarray(self.vectors - self.vectors.mean(axis=0), np.float32)

    @cached_property
    def kernel_factors(self) -> Floats:
        """One row a class; two rows' product is how alike their names are, about 1 at most."""
        _, axes = np.linalg.eigh(self.centred.T @ self.centred)
        rows = self.centred @ axes[:, -min(len(self.centred), KERNEL_RANK) :]
        return np.asarray(rows / np.sqrt((rows**2).sum(axis=1).mean() + 1e-12), np.float32)

    @property
    def cosine_per_logit(self) -> float:
        """The cosine that is worth one logit: the unit of distance where no shots give one."""
        return 1 / max(self.scale, TRAINED_SCALE)
