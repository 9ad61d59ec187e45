"""The GPU path, as far as it goes without a GPU."""

import numpy as np
import pytest

from egzsl_daemon.encoder import gpu
from egzsl_daemon.encoder.folder import TENSORRT_GRAPH, ModelFolder
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.runtime import CPU
from egzsl_daemon.errors import UserError


@pytest.fixture
def folder(tiny_model):
    return ModelFolder.open(tiny_model)


@pytest.fixture
def no_gpu():
    if gpu.why_no_gpu() is None:
        pytest.skip("this host has a working GPU")


@pytest.mark.parametrize("graph", ["image.fp16.onnx", TENSORRT_GRAPH])
def test_batches_are_padded_to_the_warmed_sizes(folder, graph, monkeypatch):
    engine = gpu.BoundEngine(folder.path / graph, folder.manifest, [CPU], device="cpu")
    sizes, run = [], engine._session.run_with_iobinding

    def recording(binding):
        run(binding)
        sizes.append(binding.get_outputs()[0].shape()[0])

    monkeypatch.setattr(engine._session, "run_with_iobinding", recording)
    reference = folder.reference()
    batches = [(np.arange(count) + count) % len(reference.pixels) for count in (1, 3, 2, 5, 67)]
    results = [engine.run(reference.pixels[rows]) for rows in batches]
    for rows, vectors in zip(batches, results, strict=True):
        np.testing.assert_allclose(vectors, reference.image_vectors[rows], atol=3e-3)
    assert sizes == [1, 4, 4, 16, 64, 4]


def test_without_a_gpu_cuda_fails_with_the_cause_and_auto_is_quiet(folder, no_gpu):
    with pytest.raises(UserError, match=r"--device cuda cannot be used: .*NVIDIA driver"):
        ImageEncoder(folder, "cuda")
    encoder = ImageEncoder(folder, "auto")
    assert (encoder.provider, encoder.fallback) == (CPU, None)


@pytest.mark.parametrize("tensorrt", [False, True])
def test_a_gpu_that_onnxruntime_cannot_use_is_not_passed_off_as_working(
    folder, no_gpu, tensorrt, monkeypatch, tmp_path, capsys
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(gpu, "why_no_gpu", lambda: None)
    monkeypatch.setattr(gpu, "tensorrt_installed", lambda: tensorrt)
    encoder = ImageEncoder(folder, "auto")
    assert (encoder.provider, encoder.precision) == (CPU, "int8")
    assert "CUDA" in encoder.fallback
    with pytest.raises(UserError, match=r"--device cuda cannot be used: .*CUDA"):
        ImageEncoder(folder, "cuda")
    assert capsys.readouterr().out == ""
