"""Where a session's parameters start."""

from collections.abc import Sequence

import torch
from torch import Generator, Tensor

from egzsl_daemon.model.ios.config import IosConfig
from egzsl_daemon.model.ios.prompts import fitted
from egzsl_daemon.model.ios.tower import Tower


def first_pairs(
    tower: Tower, spans: Sequence[Tensor], count: int, random: Generator
) -> tuple[Tensor, list[Tensor]]:
    """Equation 7: keys and prompts from classes picked at random, none twice before all once."""
    order = torch.randperm(len(spans), generator=random).tolist()
    chosen = [spans[order[number % len(spans)]] for number in range(count)]
    longest = max(len(span) for span in spans)
    return tower.encode(chosen), [fitted(span, longest).clone() for span in chosen]


def noise_like(tensor: Tensor, random: Generator) -> Tensor:
    return torch.randn(tensor.shape, generator=random)


def first_key_map(config: IosConfig, dimension: int, random: Generator) -> Tensor:
    """Drawn as torch draws its linear layers."""
    layers, bound = 1 if config.key_map == "fc1" else 2, dimension**-0.5
    return torch.empty(layers, dimension, dimension + 1).uniform_(-bound, bound, generator=random)
