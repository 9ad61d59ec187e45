"""Exported models for tests: a pytest plugin."""

import pytest

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.models import resolve_model

TINY_CONFIG = {
    "embed_dim": 32,
    "quick_gelu": True,
    "init_logit_scale": 4.6052,
    "vision_cfg": {"image_size": 64, "patch_size": 16, "width": 64, "head_width": 32, "layers": 2},
    "text_cfg": {"width": 32, "heads": 2, "layers": 2},
}


def tiny_source(seed=0, dimension=32, vision=None, text=None, **options):
    """A small untrained open_clip model, the same for the same arguments."""
    import open_clip
    import torch

    from egzsl_export.source import Source
    from egzsl_export.tokenizer import build_tokenizer

    torch.manual_seed(seed)
    vision, text = (
        TINY_CONFIG["vision_cfg"] | (vision or {}),
        TINY_CONFIG["text_cfg"] | (text or {}),
    )
    config = TINY_CONFIG | {"embed_dim": dimension, "vision_cfg": vision, "text_cfg": text}
    model = open_clip.CustomTextCLIP(**config | options).eval()
    open_clip.set_model_preprocess_cfg(
        model, {"mean": open_clip.OPENAI_DATASET_MEAN, "std": open_clip.OPENAI_DATASET_STD}
    )
    return Source(f"tiny-{dimension}/seed{seed}", model, build_tokenizer(text))


def export_tiny(path, seed=0, dimension=32):
    from egzsl_export.exporter import write_folder

    return write_folder(tiny_source(seed, dimension), path).path


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return export_tiny(tmp_path_factory.mktemp("tiny-model"))


@pytest.fixture(scope="session")
def real_model():
    return resolve_model(DEFAULT_MODEL).path
