import json
from pathlib import Path

import open_clip
import pytest
import tokenizers
from hypothesis import example, given, settings
from hypothesis import strategies as st
from open_clip.tokenizer import get_clean_fn

from egzsl_daemon.encoder.folder import TOKENIZER
from egzsl_daemon.encoder.tokenizer import Tokenizer
from egzsl_export.tokenizer import build_tokenizer, pad_id

SIGLIP = "timm/ViT-B-16-SigLIP2"
TEXTS = [
    "",
    "A photo of a Fork_Lift, isn't it? They'll've 1,024 (or 3.5%)!",
    "  tabs\tand\nlines\u00a0- spaced - out  ",
    "Café Ångström İstanbul ΟΔΟΣ грузовик 叉车 รถยก 🚜👩‍🔧",
    "fish &amp;amp; chips <b>cafÃ©</b> \u2019s [a\\b]^",
    "the <end_of_text> and <eos> of it",
    "word " * 200,
]


@pytest.fixture(scope="module", params=["as exported", "as release 0.1.0 wrote it"])
def clip(request, tiny_model, tmp_path_factory):
    if request.param == "as exported":
        return Tokenizer(tiny_model)
    # The released file's settings are kept here, and its large vocabulary is open_clip's.
    released = json.loads(Path(__file__).with_name("released_tokenizer.json").read_text())
    original = open_clip.SimpleTokenizer()
    released["model"] |= {"vocab": original.encoder, "merges": list(original.bpe_ranks)}
    folder = tmp_path_factory.mktemp("released")
    (folder / TOKENIZER).write_text(json.dumps(released))
    return Tokenizer(folder)


def with_examples(test):
    for text in TEXTS:
        test = example(text=text)(test)
    return settings(deadline=None, derandomize=True)(test)


@with_examples
@given(text=st.text(st.characters(max_codepoint=0x24FF)))
def test_clip_tokens_are_open_clips(clip, text):
    (ids,) = clip([text])
    assert ids + [0] * (77 - len(ids)) == open_clip.tokenize(text)[0].tolist()


def test_siglip_tokens_are_those_of_open_clips_cleaning_and_the_published_tokenizer(tmp_path):
    built = build_tokenizer({"hf_tokenizer_name": SIGLIP, "context_length": 64})
    built.save(str(tmp_path / TOKENIZER), pretty=False)
    published = tokenizers.Tokenizer.from_pretrained(SIGLIP).compile()
    cleaned, cut = map(get_clean_fn("canonicalize"), TEXTS), tokenizers.Truncation(max_length=64)
    expected = [published.encode(text, truncation=cut).ids for text in cleaned]
    assert Tokenizer(tmp_path)(TEXTS) == expected
    assert pad_id(built) == published.token_to_id("<pad>")
