"""open_clip's tokenizers as a tokenizer.json, which serving reads without torch."""

import json
import string
from pathlib import Path
from typing import Any

from open_clip import SimpleTokenizer
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

_CLIP_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"


def build_tokenizer(text_config: dict[str, Any], file: Path | None = None) -> Tokenizer:
    """`file` stands in for the published tokenizer that the configuration names."""
    repository = text_config.get("hf_tokenizer_name")
    tokenizer = _siglip(repository, file) if repository else _clip()
    tokenizer.no_padding()
    tokenizer.enable_truncation(text_config.get("context_length", 77))
    return tokenizer


def pad_id(tokenizer: Tokenizer) -> int:
    """SigLIP pads with its end token. CLIP and SigLIP 2 pad with id 0."""
    ids = tokenizer.encode("").ids
    return int(ids[-1]) if tokenizer.id_to_token(ids[-1]) == "</s>" else 0


def _clip() -> Tokenizer:
    original = SimpleTokenizer()
    tokenizer = Tokenizer(
        models.BPE(original.encoder, list(original.bpe_ranks), end_of_word_suffix="</w>")
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_CLIP_WORDS), "removed", invert=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    start, end = ((original.decoder[id_], id_) for id_ in original.all_special_ids)
    tokenizer.add_special_tokens([start[0], end[0]])
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{start[0]} $A {end[0]}", special_tokens=[start, end]
    )
    return tokenizer


def _siglip(repository: str, file: Path | None) -> Tokenizer:
    """The published tokenizer, behind open_clip's removal of punctuation."""
    found = Tokenizer.from_file(str(file)) if file else Tokenizer.from_pretrained(repository)
    published = json.loads(found.to_str())
    # Added tokens such as <b> would be matched before the cleaning that should remove them.
    tokenizer: Tokenizer = Tokenizer.from_str(json.dumps(published | {"added_tokens": []}))
    punctuation = "".join(f"\\{mark}" for mark in string.punctuation)
    cleaning = [
        normalizers.Replace("_", " "),
        normalizers.Replace(Regex(f"[{punctuation}]"), ""),
        normalizers.Replace(Regex(" +"), " "),
        normalizers.Strip(),
    ]
    own = [tokenizer.normalizer] if tokenizer.normalizer else []
    tokenizer.normalizer = normalizers.Sequence(cleaning + own)
    return tokenizer
