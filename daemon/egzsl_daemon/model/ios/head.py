"""Serving: equation 8 for the few classes that could win, and anchors for the rest."""

import threading
from collections.abc import Callable, Hashable, Sequence

import torch
from cachetools import LRUCache
from torch import Tensor

from egzsl_daemon.arrays import Floats
from egzsl_daemon.model.ios.config import IosConfig
from egzsl_daemon.model.ios.prompts import biased
from egzsl_daemon.model.ios.session import IosClass, TrainedSession, pool_of
from egzsl_daemon.model.ios.shortlist import close_rivals, corrected
from egzsl_daemon.model.ios.tower import Tower

SHORTLIST = 5
SHORTLIST_MARGIN = 1.0
WEIGHT_STEPS = 8
"""Weights are rounded to eighths of an even share, so that frames can share classifiers."""
KEPT_CLASSIFIERS = 16_384


class Classifiers:
    """The classifiers that were used last. Their keys hold for any head on the same tower."""

    def __init__(self, tower: Tower) -> None:
        self.tower = tower
        self._kept: LRUCache[Hashable, Tensor] = LRUCache(KEPT_CLASSIFIERS)
        self._lock = threading.Lock()

    def get(self, keys: Sequence[Hashable], tokens: Callable[[int], Tensor]) -> Tensor:
        """One row a key. `tokens` gives the tower's input for the key at a position."""
        with self._lock:
            found = {key: self._kept[key] for key in keys if key in self._kept}
        if missing := {key: at for at, key in enumerate(keys) if key not in found}:
            rows = self.tower.encode([tokens(at) for at in missing.values()])
            found |= {key: row.clone() for key, row in zip(missing, rows, strict=True)}
        with self._lock:
            self._kept.update(found)
        return torch.stack([found[key] for key in keys])


class IosHead:
    """Any number of threads may ask for logits."""

    def __init__(
        self,
        config: IosConfig,
        sessions: Sequence[TrainedSession],
        classes: Sequence[IosClass],
        classifiers: Classifiers,
    ) -> None:
        self.tower = classifiers.tower
        self.sessions = sessions
        self.classes = classes
        self.classifiers = classifiers
        self.pool = pool_of(sessions, config)
        self._pair_names = [f"{s.digest}/{n}" for s in sessions for n in range(len(s.keys))]
        self._anchors = torch.stack([served.anchor for served in classes])

    def logits(self, x: Floats) -> Floats:
        frames = torch.tensor(x, dtype=torch.float32)
        scaled = self.tower.logit_scale * frames
        logits = scaled @ self._anchors.T
        listed = close_rivals(logits, SHORTLIST_MARGIN, SHORTLIST)
        listed &= listed.sum(dim=1, keepdim=True) > 1  # A leader with no rival wins as it is.
        if listed.any():
            logits = corrected(logits, listed, scaled, self._exact_classifiers(frames, listed))
        return logits.numpy()

    def _exact_classifiers(self, frames: Tensor, listed: Tensor) -> Tensor:
        pairs, weights = self.pool.select(frames)
        steps = (weights * weights.shape[1] * WEIGHT_STEPS).round()
        mixtures = [
            frozenset((self._pair_names[pair], step) for pair, step in zip(*chosen, strict=True))
            for chosen in zip(pairs.tolist(), steps.tolist(), strict=True)
        ]
        places = listed.nonzero().tolist()

        def tokens(at: int) -> Tensor:
            row, c = places[at]
            bias = self.pool.bias(pairs[row].tolist(), steps[row] / steps[row].sum())
            return biased(self.classes[c].span, bias)

        keys = [(self.classes[c].origin, mixtures[row]) for row, c in places]
        return self.classifiers.get(keys, tokens)
