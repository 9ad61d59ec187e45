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


@pytest.fixture(scope="module")
def clip(tiny_model):
    return Tokenizer(tiny_model)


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
    published = tokenizers.Tokenizer.from_pretrained(SIGLIP)
    published.enable_truncation(64)
    expected = [published.encode(get_clean_fn("canonicalize")(text)).ids for text in TEXTS]
    assert Tokenizer(tmp_path)(TEXTS) == expected
    assert pad_id(built) == published.token_to_id("<pad>")
