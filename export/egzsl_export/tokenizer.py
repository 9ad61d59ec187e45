"""open_clip's tokenizers as a tokenizer.json, which serving reads without torch."""

import json
import string
from pathlib import Path
from typing import Any

from open_clip import SimpleTokenizer
from tokenizers import Regex, Tokenizer, Truncation, models, normalizers, pre_tokenizers, processors

_CLIP_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"


def build_tokenizer(text_config: dict[str, Any], file: Path | None = None) -> Tokenizer:
    """`file` stands in for the published tokenizer that the configuration names."""
    repository = text_config.get("hf_tokenizer_name")
    tokenizer = _siglip(repository, file) if repository else _clip()
    tokenizer.padding = None
    tokenizer.truncation = Truncation(max_length=text_config.get("context_length", 77))
    return tokenizer


def pad_id(tokenizer: Tokenizer) -> int:
    """SigLIP pads with its end token. CLIP and SigLIP 2 pad with id 0."""
    compiled = tokenizer.compile()
    end = compiled.encode("").ids[-1]
    return end if compiled.id_to_token(end) == "</s>" else 0


def _clip() -> Tokenizer:
    original = SimpleTokenizer()
    merges = list(original.bpe_ranks)
    tokenizer = Tokenizer(
        models.BPE(original.encoder, merges, end_of_word_suffix="</w>", byte_level=True)
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_CLIP_WORDS), "removed", invert=True)
    start, end = original.all_special_ids
    tokenizer.add_special_tokens([original.decoder[start], original.decoder[end]])
    tokenizer.post_processor = processors.TemplateProcessing(
        single=[{"ids": [start]}, {"seq": "A"}, {"ids": [end]}]
    )
    return tokenizer


def _siglip(repository: str, file: Path | None) -> Tokenizer:
    """The published tokenizer, behind open_clip's removal of punctuation."""
    found = Tokenizer.from_file(file) if file else Tokenizer.from_pretrained(repository)
    published = json.loads(found.to_str())
    # Added tokens such as <b> would be matched before the cleaning that should remove them.
    tokenizer = Tokenizer.from_str(json.dumps(published | {"added_tokens": []}))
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
