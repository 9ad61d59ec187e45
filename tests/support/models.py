"""Exported models for tests: a pytest plugin."""

import json

import numpy as np
import pytest

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.folder import MANIFEST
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


def drop_patches(path):
    """Makes a model folder one of those whose graphs give only vectors."""
    import onnx

    manifest = json.loads((path / MANIFEST).read_text())
    del manifest["patch_grid"], manifest["patch_width"]
    for file in path.glob("image.*.onnx"):
        model = onnx.load(file, load_external_data=False)
        del model.graph.output[1:]
        manifest["files"][file.name] = file.write_bytes(model.SerializeToString())
    (path / MANIFEST).write_text(json.dumps(manifest))


def open_clip_patches(model, manifest, pixels, blocks):
    """What the `patches` output should hold, from open_clip's residual stream after `blocks`."""
    import torch

    from egzsl_export.patches import projection

    images = torch.tensor((pixels / 255 - manifest.mean) / manifest.std, dtype=torch.float32)
    with torch.inference_mode():
        states = model.visual.forward_intermediates(
            images.permute(0, 3, 1, 2),
            indices=sorted({block - 1 for block in blocks}),
            output_fmt="NLC",
        )["image_intermediates"]
    after = dict(zip(sorted(set(blocks)), states, strict=True))
    parts = [after[block].numpy() @ projection(after[block].shape[-1]) for block in blocks]
    return np.concatenate([each / np.linalg.norm(each, axis=2, keepdims=True) for each in parts], 2)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return export_tiny(tmp_path_factory.mktemp("tiny-model"))


@pytest.fixture(scope="session")
def real_model():
    return resolve_model(DEFAULT_MODEL).path
