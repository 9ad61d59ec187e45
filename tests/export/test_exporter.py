from itertools import permutations

import numpy as np
import onnx
import pytest
import torch

from egzsl_daemon.encoder.cpu import CpuEngine
from egzsl_daemon.encoder.folder import TENSORRT_GRAPH, ModelFolder, image_graph
from egzsl_daemon.encoder.runtime import open_session
from egzsl_daemon.encoder.text import TextTower
from egzsl_daemon.errors import UserError
from egzsl_daemon.model.ios.text_weights import load_text_tower
from egzsl_daemon.model.linear import unit
from egzsl_export import image_graphs, whitening
from egzsl_export.exporter import write_folder
from egzsl_export.patches import projection
from egzsl_export.samples import calibration_pixels
from egzsl_export.source import load_source
from support.models import export_tiny, open_clip_patches, tiny_source

SHAPES = {
    "clip": {"vision": {"layers": 3}},
    "gelu, with pixels left over": {"quick_gelu": False, "vision": {"patch_size": 14, "layers": 3}},
    "siglip": {
        "dimension": 48,
        "quick_gelu": False,
        "vision": {
            "timm_model_name": "vit_base_patch16_siglip_224",
            "timm_model_kwargs": {"embed_dim": 48, "depth": 3, "num_heads": 2},
            "timm_pool": "map",
            "timm_proj": "none",
        },
        "text": {
            "context_length": 32,
            "no_causal_mask": True,
            "pool_type": "last",
            "proj_bias": True,
            "act_kwargs": {"approximate": "tanh"},
            "norm_kwargs": {"eps": 1e-6},
        },
    },
}


@pytest.fixture(scope="module", params=SHAPES)
def exported(request, tmp_path_factory):
    source = tiny_source(**SHAPES[request.param])
    with torch.no_grad():  # As created, biases are zero and gains one, which would hide mistakes.
        for parameter in source.model.parameters():
            parameter += 0.1 * torch.randn_like(parameter) * (parameter.ndim == 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(whitening, "SPREAD", 0)
        return source.model, write_folder(source, tmp_path_factory.mktemp("model"))


@pytest.mark.parametrize(
    ("graph", "tolerance"),
    [
        (image_graph("fp32"), 1e-5),
        (image_graph("fp16"), 3e-3),
        (TENSORRT_GRAPH, 3e-3),
        (image_graph("int8"), 3e-2),
    ],
)
def test_each_graph_matches_open_clip_at_any_batch_size(exported, graph, tolerance):
    model, folder = exported
    pixels = folder.reference().pixels
    images = (pixels / 255 - folder.manifest.mean) / folder.manifest.std
    images = torch.tensor(images, dtype=torch.float32).permute(0, 3, 1, 2)
    expected = model.encode_image(images, normalize=True).detach()
    expected_patches = open_clip_patches(model, folder.manifest, pixels, blocks=(2, 2))
    assert expected_patches.shape[1:] == folder.manifest.outputs["patches"]
    session = open_session(folder.path / graph, 1)
    # Only the CPU runs int8, and it takes pictures one by one.
    for count in (1,) if "int8" in graph else (1, 2, 6):
        batches = np.split(pixels, len(pixels) // count)
        results = [session.run(None, {"pixels": each}) for each in batches]
        vectors, patches = map(np.concatenate, zip(*results, strict=True))
        np.testing.assert_allclose(vectors, expected, atol=tolerance)
        # Every third picture is square. In the others, int8 may skip the cells of the bars.
        whole = slice(None, None, 3 if "int8" in graph else 1)
        np.testing.assert_allclose(patches[whole], expected_patches[whole], atol=tolerance)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_tokens_that_lie_close_together_are_spread_as_far_as_clips(tiny_model, precision):
    def spread(pictures):
        tokens = [unit(each[inside]) for each, inside in zip(pictures, lit, strict=True)]
        return np.mean([1 - (a @ b.T).max(axis=1).mean() for a, b in permutations(tokens, 2)])

    pixels = calibration_pixels(64, 10)
    lit = pixels.reshape(10, 4, 16, 4, 48).any(axis=(2, 4)).reshape(10, 16)
    manifest = ModelFolder.open(tiny_model).manifest
    plain = open_clip_patches(tiny_source().model, manifest, pixels, blocks=(1, 1))
    (served,) = CpuEngine(tiny_model / image_graph(precision)).run(pixels, ["patches"])
    assert spread(plain) < whitening.SPREAD - 0.01
    assert spread(served) == pytest.approx(whitening.SPREAD, abs=0.005)


def test_the_projection_of_patches_never_changes():
    axes = projection(768)
    np.testing.assert_allclose(axes.T @ axes, np.eye(128), atol=1e-5)
    np.testing.assert_allclose(
        axes[[0, 400, 767], [0, 64, 127]], [-0.0045, -0.04109, 0.00088], atol=1e-5
    )


def test_the_text_tower_is_the_same_in_onnx_and_back_in_torch(exported):
    import open_clip

    model, folder = exported
    texts = ["a cat", "two doors, both open", "long " * 100]
    tokens = open_clip.tokenize(texts, model.context_length)
    expected = model.encode_text(tokens, normalize=True).detach()
    np.testing.assert_allclose(TextTower(folder).encode(texts), expected, atol=1e-5)
    back = torch.nn.functional.normalize(load_text_tower(folder)(tokens))
    np.testing.assert_allclose(back, expected, atol=1e-6)


def test_the_graph_for_tensorrt_has_standard_operators_only(tiny_model):
    model = onnx.load(tiny_model / TENSORRT_GRAPH, load_external_data=False)
    assert {node.domain for node in model.graph.node} == {""}


def test_other_weights_have_another_fingerprint(tiny_model, tmp_path):
    one, other = (ModelFolder.open(path) for path in (tiny_model, export_tiny(tmp_path, seed=1)))
    assert one.manifest.fingerprint != other.manifest.fingerprint


def test_an_unfaithful_precision_is_left_out(tmp_path, monkeypatch):
    def int8_strays(graph, *_):
        return 0.99 if "int8" in graph.name else 1.0

    monkeypatch.setattr(image_graphs, "_mean_cosine", int8_strays)
    assert list(write_folder(tiny_source(), tmp_path).manifest.parity) == ["fp32", "fp16"]
    assert not list(tmp_path.glob("*int8*"))


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ({"vision": {"pool_type": "avg"}}, "image tower"),
        ({"vision": {"ls_init_value": 0.1}}, "image tower"),
        ({"text": {"pool_type": "first"}}, "text tower"),
        ({"text": {"proj_type": "none"}}, "unknown way"),
    ],
)
def test_layers_that_the_exporter_would_miss_are_refused(tmp_path, shape, reason):
    with pytest.raises(UserError, match=f"cannot be exported: .*{reason}"):
        write_folder(tiny_source(**shape), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("ViT-B-16/opnai", "Did you mean ViT-B-16/openai"),
        ("RN50/openai", "image tower"),
        ("convnext_base/laion400m_s13b_b51k", "image tower"),
        ("roberta-ViT-B-32/laion2b_s12b_b32k", "text tower"),
        ("coca_ViT-B-32/laion2b_s13b_b90k", "not a pair"),
    ],
)
def test_other_models_are_refused_before_any_download(name, reason):
    with pytest.raises(UserError, match=reason):
        load_source(name)
