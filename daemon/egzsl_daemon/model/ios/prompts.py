"""Image-object-specific prompts: from a frame to the bias that is added to every class."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import linear, normalize, pad

from egzsl_daemon.model.ios.config import IosConfig


@dataclass(frozen=True)
class PromptPool:
    """The key map, and the key-prompt pairs of all sessions."""

    config: IosConfig
    key_map: Tensor
    """Layers x D x (D + 1). The last column of a layer is its offset."""
    keys: Tensor
    prompts: Sequence[Tensor]

    def select(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Equations 3 to 5: each frame's nearest pairs, and their weights."""
        key = x
        for number, layer in enumerate(self.key_map):
            key = linear(key.relu() if number else key, layer[:, :-1], layer[:, -1])
        if self.config.key_map == "res2":
            key = key + x
        cosines = normalize(key) @ normalize(self.keys).T
        # Pairs that start from the same class tie, and a stable sort always picks the same one.
        nearest, pairs = cosines.sort(dim=1, descending=True, stable=True)
        return pairs[:, : self.config.top_k], nearest[:, : self.config.top_k].softmax(dim=1)

    def bias(self, pairs: Sequence[int], weights: Tensor) -> Tensor:
        """Equation 6."""
        length = max(len(self.prompts[pair]) for pair in pairs)
        prompts = torch.stack([fitted(self.prompts[pair], length) for pair in pairs])
        return self.config.bias_strength * torch.einsum("p,plw->lw", weights, prompts)

    def mean_bias(self, x: Tensor) -> Tensor:
        pairs, weights = self.select(x)
        shares = torch.zeros(len(x), len(self.keys)).scatter(1, pairs, weights).mean(dim=0)
        return self.bias(range(len(self.keys)), shares)


def first_key_map(config: IosConfig, dimension: int, random: torch.Generator) -> Tensor:
    """Drawn as torch draws its linear layers."""
    layers, bound = 1 if config.key_map == "fc1" else 2, dimension**-0.5
    return torch.empty(layers, dimension, dimension + 1).uniform_(-bound, bound, generator=random)


def fitted(tokens: Tensor, length: int) -> Tensor:
    """Cut, or filled up with zeros."""
    return pad(tokens, (0, 0, 0, length - len(tokens)))


def biased(span: Tensor, bias: Tensor) -> Tensor:
    """What equation 8 feeds to the text tower."""
    return span + fitted(bias, len(span))
