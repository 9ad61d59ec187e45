"""f_T: CLIP's frozen text tower, fed with token embeddings in place of tokens."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.utils.checkpoint import checkpoint

from egzsl_daemon.encoder.cores import usable_cores
from egzsl_daemon.encoder.folder import ModelFolder
from egzsl_daemon.encoder.tokenizer import Tokenizer
from egzsl_daemon.model.ios.text_weights import load_text_tower

CONTEXT = "a photo of a"
TOKENS_A_PASS = 256
PASSES_KEPT = 4
"""Passes whose activations wait for the backward pass. The rest run again, to bound memory."""


class Tower:
    """A span is a prompt's token embeddings without the start, full-stop and end tokens."""

    def __init__(self, folder: ModelFolder) -> None:
        torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
        self.fingerprint = folder.manifest.fingerprint
        self.logit_scale = folder.manifest.logit_scale
        self._model = load_text_tower(folder)
        self._tokenize = Tokenizer(folder.path)
        self._longest = folder.manifest.text.context_length - 3
        frame = self._embed(".")
        self._start, self._end = frame[:1], frame[1:]
        self.context_length = len(self._embed(CONTEXT)) - 2

    def span(self, phrase: str) -> Tensor:
        """Equation 1."""
        return self._embed(f"{CONTEXT} {phrase}")[1:-1][: self._longest]

    def encode(self, spans: Sequence[Tensor]) -> Tensor:
        """One unit-length row a span."""
        rows = [
            checkpoint(self._pass, *group, use_reentrant=False)
            if number >= PASSES_KEPT and torch.is_grad_enabled()
            else self._pass(*group)
            for number, group in enumerate(_groups(spans))
        ]
        return torch.cat(rows)

    def _embed(self, text: str) -> Tensor:
        embeddings: Tensor = self._model.token_embedding(torch.tensor(self._tokenize([text])[0]))
        return embeddings

    def _pass(self, *spans: Tensor) -> Tensor:
        """Prompts go end to end behind one start token, and each sees only that and itself.

        In a causal tower this equals running each prompt alone and padded, at a tenth of the work.
        """
        model = self._model
        lengths = torch.tensor([1] + [len(span) + len(self._end) for span in spans])
        owner = torch.repeat_interleave(lengths)
        position = torch.cat([torch.arange(n) for n in lengths.tolist()]) + (owner > 0)
        visible = ((owner[:, None] == owner) | (owner == 0)).tril()
        mask = torch.zeros(visible.shape).masked_fill(~visible, -torch.inf)

        tokens = torch.cat([self._start, *(part for span in spans for part in (span, self._end))])
        tokens = tokens + model.positional_embedding[position]
        hidden = model.transformer(tokens[None], attn_mask=mask)[0]
        ends = model.ln_final(hidden.index_select(0, lengths.cumsum(0)[1:] - 1))
        projection = model.text_projection
        return normalize(projection(ends) if callable(projection) else ends @ projection)


def _groups(spans: Sequence[Tensor]) -> Iterator[Sequence[Tensor]]:
    first = tokens = 0
    for index, span in enumerate(spans):
        if tokens + len(span) + 2 > TOKENS_A_PASS:
            yield spans[first:index]
            first, tokens = index, 0
        tokens += len(span) + 2
    yield spans[first:]
