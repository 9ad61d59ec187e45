"""One session of training: equation 11 for the base session, equation 12 for a later one."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from egzsl_daemon.model.ios.config import IosConfig
from egzsl_daemon.model.ios.plan import Plan
from egzsl_daemon.model.ios.prompts import PromptPool, biased, first_key_map, fitted
from egzsl_daemon.model.ios.session import TrainedSession, classes_of, pool_of
from egzsl_daemon.model.ios.shortlist import close_rivals, corrected
from egzsl_daemon.model.ios.tower import Tower
from egzsl_daemon.model.training_set import TrainingSet

CROWD = 16_384
"""Shots drawn for a step, with repeats, and scored against the anchors."""
BATCH = 8
"""Those of them that are also scored under their own bias, for their class and its rivals."""
RIVALS = 3
RIVAL_MARGIN = 5.0
EXACT_SHARE = 0.5
"""Of the loss. The rest is the anchors' own, which keeps them fit to draw up shortlists."""
LEAST_TRUST = 0.07
# Adam, for the class-wise embeddings.
RATE = 0.003
WARM_UP_STEPS = 3
ADAM_BETAS = (0.8, 0.99)
# The paper's SGD, for keys, prompts and the key map.
PAIR_RATE = 0.002
MOMENTUM = 0.9
DECAY = 0.0005


class Trainer:
    """Holds the session's own parameters. Those of earlier sessions are only read."""

    def __init__(
        self,
        tower: Tower,
        config: IosConfig,
        training_set: TrainingSet,
        plan: Plan,
        earlier: Sequence[TrainedSession],
    ) -> None:
        self._tower, self._config, self._earlier, self._digest = tower, config, earlier, plan.digest
        self._random = torch.Generator().manual_seed(plan.seed)
        rows = np.concatenate([plan.shots, plan.earlier_shots]) if config.rehearsal else plan.shots
        labels = [training_set.classes[label].id for label in training_set.labels[rows]]
        taught = dict.fromkeys(labels[: len(plan.shots)])

        known = classes_of(earlier)
        own = list(taught if config.class_wise else known | taught)
        self.class_ids = own + [c for c in known if c not in own]
        self._others = [known[c] for c in self.class_ids[len(own) :]]

        index = {c: position for position, c in enumerate(self.class_ids)}
        self.x = torch.tensor(training_set.embeddings[rows], dtype=torch.float32)
        self.y = torch.tensor([index[label] for label in labels])
        self._shots = self.y.bincount(minlength=len(index)).clamp(min=1)
        self._weights = 1 / self._shots[self.y]  # Every class weighs the same.

        phrases = {c.id: c.phrase for c in training_set.classes}
        named = {c: tower.span(phrases[c]) for c in own}
        self._names = tower.encode(list(named.values()))
        # Worse names hold their classes less, and leave them further to go.
        trust = self._trust_in_names()
        self._prior, self._rate = config.prior * trust**2, RATE / trust**0.5
        self._starts = [known[c].span if c in known else named[c] for c in own]
        if config.class_wise:
            self.changes = [torch.zeros_like(span) for span in self._starts]
        else:
            context = self._starts[0][: tower.context_length]
            self._starts = [torch.cat([context, span[len(context) :]]) for span in self._starts]
            self.changes = [torch.zeros_like(context)]

        new = {c: named[c] for c in taught if c not in known}
        self.keys, self.prompts = self._pairs(list(new.values()), sum(c in new for c in labels))
        self.key_map = (
            torch.zeros(0) if earlier else first_key_map(config, self.x.shape[1], self._random)
        )
        for parameter in (*self.changes, *self.prompts, self.keys, self.key_map):
            parameter.requires_grad_()

    def train(self) -> TrainedSession:
        steps = self._config.later_steps if self._earlier else self._config.base_steps
        tokens = torch.optim.Adam(self.changes, betas=ADAM_BETAS)
        pairs = torch.optim.SGD(
            [*self.prompts, self.keys, self.key_map], PAIR_RATE, MOMENTUM, weight_decay=DECAY
        )
        for step in range(steps):
            crowd = torch.multinomial(self._weights, CROWD, True, generator=self._random)
            torch.autograd.backward(self.loss(crowd, crowd[:BATCH]))
            pace = min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
            tokens.param_groups[0]["lr"] = self._rate * pace
            for optimizer in (tokens, pairs):
                optimizer.step()
                optimizer.zero_grad()
        with torch.no_grad():
            spans, bias = self.spans(), self._mean_bias(self.pool())
            return TrainedSession(
                self._digest,
                self.class_ids[: len(spans)],
                spans,
                self._tower.encode([biased(span, bias) for span in spans]),
                self._names,
                self.keys.detach(),
                [prompt.detach() for prompt in self.prompts],
                self.key_map.detach(),
                torch.zeros(0) if self._earlier else bias,
            )

    def loss(self, crowd: Tensor, batch: Tensor) -> Tensor:
        """Equation 10 over the crowd, estimated with few passes through the text tower.

        The anchors' loss covers any number of shots at one pass a class. The batch measures what
        that leaves out, which is the effect of each shot's own bias (a control variate).
        """
        pool, spans = self.pool(), self.spans()
        mean_bias = self._mean_bias(pool)
        own = self._tower.encode([biased(span, mean_bias) for span in spans])
        anchors = self._tower.logit_scale * torch.vstack([own, *(c.anchor for c in self._others)])

        rows, repeats = torch.unique(crowd, return_counts=True)
        losses = cross_entropy(self.x[rows] @ anchors.T, self.y[rows], reduction="none")
        rough, y = self.x[batch] @ anchors.T, self.y[batch]
        exact = self._exact_logits(batch, rough, pool, spans + [c.span for c in self._others])
        left_out = cross_entropy(exact, y) - cross_entropy(rough, y)

        drift = (own - self._names).square().sum(dim=1) / self._shots[: len(own)]
        prior: Tensor = self._prior * drift.sum() / self._weights.sum()
        return losses.dot(repeats / len(crowd)) + EXACT_SHARE * left_out + prior

    def spans(self) -> list[Tensor]:
        """E of the session's own classes, as it stands."""
        changes = self.changes * (len(self._starts) // len(self.changes))
        return [s + fitted(change, len(s)) for s, change in zip(self._starts, changes, strict=True)]

    def pool(self) -> PromptPool:
        if not self._earlier:
            return PromptPool(self._config, self.key_map, self.keys, self.prompts)
        before = pool_of(self._earlier, self._config)
        keys, prompts = torch.cat([before.keys, self.keys]), [*before.prompts, *self.prompts]
        return PromptPool(self._config, before.key_map, keys, prompts)

    def _exact_logits(
        self, batch: Tensor, rough: Tensor, pool: PromptPool, spans: list[Tensor]
    ) -> Tensor:
        """Equations 8 and 9."""
        x = self.x[batch]
        listed = close_rivals(rough, RIVAL_MARGIN, RIVALS).scatter(1, self.y[batch, None], True)
        pairs, weights = pool.select(x)
        biases = [pool.bias(*chosen) for chosen in zip(pairs.tolist(), weights, strict=True)]
        inputs = [biased(spans[c], biases[row]) for row, c in listed.nonzero().tolist()]
        return corrected(rough, listed, self._tower.logit_scale * x, self._tower.encode(inputs))

    def _trust_in_names(self) -> float:
        """From 0, if the names alone do no better on the shots than chance, to 1."""
        names = torch.stack([*self._names, *(c.by_name for c in self._others)])
        right = (self.x @ names.T).argmax(dim=1) == self.y
        accuracy, chance = float(self._weights[right].sum() / self._weights.sum()), 1 / len(names)
        return max(LEAST_TRUST, (accuracy - chance) / (1 - chance))

    def _mean_bias(self, pool: PromptPool) -> Tensor:
        return self._earlier[0].mean_bias if self._earlier else pool.mean_bias(self.x)

    def _pairs(self, spans: list[Tensor], shots: int) -> tuple[Tensor, list[Tensor]]:
        """Equation 7: keys and prompts from new classes at random, at most one for each shot."""
        config, random = self._config, self._random
        if not spans:
            return torch.zeros(0, self.x.shape[1]), []
        count = min(shots, config.later_pairs if self._earlier else config.base_pairs)
        order = torch.randperm(len(spans), generator=random).tolist()  # none twice before all once
        chosen = [spans[order[number % len(spans)]] for number in range(count)]
        longest = max(len(span) for span in spans)
        keys, prompts = self._tower.encode(chosen), [fitted(s, longest).clone() for s in chosen]
        if config.random_later_pairs if self._earlier else config.random_base_pairs:
            keys, *prompts = (torch.randn(t.shape, generator=random) for t in (keys, *prompts))
        return keys, prompts
