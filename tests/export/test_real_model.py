import io
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image

from egzsl_daemon.encoder.folder import PARITY, ModelFolder, cosines
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.media.decode import read_pixels
from support.models import open_clip_patches


@pytest.fixture(scope="module")
def encoder(real_model):
    return ImageEncoder(ModelFolder.open(real_model), "cpu")


@pytest.fixture(scope="module")
def frames():
    """A cat, coins and a rocket, as 1080p JPEGs."""
    jpegs = []
    for photo in sorted((files("egzsl_export") / "photos/parity").iterdir()):
        file = io.BytesIO()
        Image.open(photo).convert("RGB").resize((1920, 1080)).save(file, "JPEG", quality=90)
        jpegs.append(file.getvalue())
    return jpegs


@pytest.fixture(scope="module")
def original():
    import open_clip

    model, _, preprocess = open_clip.create_model_and_transforms(
        "ViT-B-16-quickgelu", "openai", image_resize_mode="longest"
    )
    return model.eval(), preprocess


def test_wide_frames_match_open_clips_own_pipeline(encoder, frames, original):
    import torch

    model, preprocess = original
    with torch.inference_mode():
        images = torch.stack([preprocess(Image.open(io.BytesIO(frame))) for frame in frames])
        expected = model.encode_image(images, normalize=True).numpy()
    vectors = encoder.encode(np.stack([read_pixels(frame, 224) for frame in frames]))
    assert encoder.precision == "int8"
    assert encoder.folder.manifest.text.activation == "quick_gelu"
    assert cosines(vectors, expected).mean() >= PARITY

    names = TextEncoder(encoder.folder).encode(["a cat", "coins", "a rocket"])
    assert (vectors @ names.T).argmax(axis=1).tolist() == [0, 1, 2]


def test_patches_are_open_clips_cell_for_cell_with_bars_and_without(encoder, original):
    shapes = encoder.folder.reference().pixels[:3]
    expected = open_clip_patches(original[0], encoder.folder.manifest, shapes, (6, 8))
    vectors, patches = encoder.encode_with_patches(shapes)
    np.testing.assert_array_equal(vectors, encoder.encode(shapes))
    agreement = (patches * expected).sum(axis=2).reshape(3, 14, 14) / 2
    for cells in (agreement[0], agreement[1, 2:12], agreement[2, 3:11]):
        assert cells.mean() > 0.99
        assert np.quantile(cells, 0.05) > 0.97


def test_a_picture_gets_the_same_vector_alone_and_in_company(encoder):
    pixels = encoder.folder.reference().pixels[:4]
    alone = np.concatenate([encoder.encode(picture[None]) for picture in pixels])
    np.testing.assert_allclose(encoder.encode(pixels), alone, atol=1e-6)


def test_blank_pictures_have_vectors(encoder):
    blank = np.stack([np.full((224, 224, 3), level, np.uint8) for level in (0, 255)])
    np.testing.assert_allclose(np.linalg.norm(encoder.encode(blank), axis=1), 1, atol=1e-5)
    assert encoder.precision == "int8"
