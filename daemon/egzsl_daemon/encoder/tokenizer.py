"""Texts to token ids, exactly as open_clip does it."""

import html
from collections.abc import Sequence
from pathlib import Path

import ftfy
import tokenizers

from egzsl_daemon.encoder.folder import TOKENIZER


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(folder / TOKENIZER).compile()

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        """Ids with their special tokens, cut to the context length and not padded."""
        return [self._tokenizer.encode(_clean(text)).ids for text in texts]


def _clean(text: str) -> str:
    """The part of open_clip's cleaning that a tokenizer.json cannot express."""
    return " ".join(html.unescape(html.unescape(ftfy.fix_text(text))).lower().split())
