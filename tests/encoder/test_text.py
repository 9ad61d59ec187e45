import numpy as np
import pytest

from egzsl_daemon.encoder.folder import TEXT_GRAPH, ModelFolder
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.errors import UserError
from support.models import tiny_source

TEXTS = ["a cat", "", "a photo of a small red forklift.", "a cat", "word " * 200, "half \ud83d"]


@pytest.fixture
def folder(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return ModelFolder.open(tiny_model).copy_to(tmp_path / "model")


def test_texts_without_padding_match_open_clip(folder):
    import open_clip

    texts = TEXTS + [f"class {number}" for number in range(400)]
    expected = tiny_source().model.encode_text(open_clip.tokenize(texts), normalize=True)
    np.testing.assert_allclose(TextEncoder(folder).encode(texts), expected.detach(), atol=1e-5)
    assert TextEncoder(folder).encode([]).shape == (0, 32)


def test_a_restart_encodes_nothing_again(folder):
    before = TextEncoder(folder).encode(TEXTS)
    (folder.path / TEXT_GRAPH).unlink()
    np.testing.assert_array_equal(TextEncoder(folder).encode(TEXTS), before)
    with pytest.raises(UserError, match="Cannot load"):
        TextEncoder(folder).encode(["something new"])


def test_a_released_tower_comes_back_when_needed(folder):
    encoder = TextEncoder(folder)
    first = encoder.encode(["a dog"])
    encoder.release()
    assert encoder._tower is None
    np.testing.assert_allclose(encoder.encode(["A DOG"]), first, atol=1e-6)


def test_a_damaged_or_unwritable_cache_is_harmless(folder, tmp_path, monkeypatch):
    expected = TextEncoder(folder).encode(TEXTS)
    (cache,) = tmp_path.rglob("*.sqlite")
    cache.write_bytes(b"junk" * 1000)
    np.testing.assert_array_equal(TextEncoder(folder).encode(TEXTS), expected)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    np.testing.assert_array_equal(TextEncoder(folder).encode(TEXTS), expected)
