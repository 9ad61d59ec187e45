"""A linear layer over embeddings, the form that both teaching and evolution produce."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from egzsl_daemon.arrays import Floats

# Keeps odds clear of denormal numbers, which slow every later product many times over.
_FLOOR = -40


@dataclass(frozen=True)
class Linear:
    weights: Floats
    """One row a class, in logits."""
    bias: Floats

    @classmethod
    def zeros(cls, classes: int, dimension: int) -> Self:
        return cls(np.zeros((classes, dimension), np.float32), np.zeros(classes, np.float32))

    def __call__(self, x: Floats) -> Floats:
        logits: Floats = x @ self.weights.T
        logits += self.bias
        return logits

    def __add__(self, other: Linear) -> Linear:
        return Linear(self.weights + other.weights, self.bias + other.bias)

    def __sub__(self, other: Linear) -> Linear:
        return Linear(self.weights - other.weights, self.bias - other.bias)

    def __mul__(self, factor: float) -> Linear:
        return Linear(self.weights * np.float32(factor), self.bias * np.float32(factor))

    def by_class(self, factors: Floats) -> Linear:
        return Linear(self.weights * factors[:, None], self.bias * factors)


def softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), _FLOOR))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def log_sum_exp(logits: Floats) -> Floats:
    best = logits.max(axis=1)
    total = np.exp(np.maximum(logits - best[:, None], _FLOOR)).sum(axis=1)
    return np.asarray(best + np.log(total), np.float32)


def unit(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return np.asarray(rows / np.maximum(lengths, 1e-12), np.float32)
