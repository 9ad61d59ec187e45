"""The GPU path, as far as it goes without a GPU."""

import numpy as np
import pytest

from egzsl_daemon.encoder import gpu
from egzsl_daemon.encoder.folder import TENSORRT_GRAPH, ModelFolder
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.runtime import CPU, cause
from egzsl_daemon.errors import UserError
from support.models import drop_patches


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
    results = [engine.run(reference.pixels[rows], ["vectors"])[0] for rows in batches]
    for rows, vectors in zip(batches, results, strict=True):
        np.testing.assert_allclose(vectors, reference.image_vectors[rows], atol=3e-3)
    assert sizes == [1, 4, 4, 16, 64, 4]


def test_bound_buffers_give_patches_and_serve_a_folder_without_them(folder, tmp_path):
    def engine(folder):
        return gpu.BoundEngine(folder.path / "image.fp16.onnx", folder.manifest, [CPU], "cpu")

    pixels = folder.reference().pixels[:3]
    vectors, patches = engine(folder).run(pixels, ["vectors", "patches"])
    expected = ImageEncoder(folder, "cpu").encode_with_patches(pixels)[1]
    np.testing.assert_allclose(patches, expected, atol=0.03)

    drop_patches(folder.copy_to(tmp_path).path)
    plain = engine(ModelFolder.open(tmp_path)).run(pixels, ["vectors"])
    np.testing.assert_array_equal(plain, [vectors])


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
    monkeypatch.setattr(gpu, "tensorrt_usable", lambda: tensorrt)
    encoder = ImageEncoder(folder, "auto")
    assert (encoder.provider, encoder.precision) == (CPU, "int8")
    assert "CUDA" in encoder.fallback
    with pytest.raises(UserError, match=r"--device cuda cannot be used: .*CUDA"):
        ImageEncoder(folder, "cuda")
    assert capsys.readouterr().out == ""


class Driver:
    """As much of libcuda as is asked before onnxruntime starts."""

    def __init__(self, version, capability):
        def answering(value):
            return lambda answer, *arguments: answer.__setitem__(0, value(*arguments))

        self.cuInit = lambda _: 0
        self.cuDriverGetVersion = answering(lambda: version)
        self.cuDeviceGet = answering(lambda ordinal: ordinal)
        self.cuDeviceGetAttribute = answering(lambda part, _: capability[part - 75])


def install(monkeypatch, libraries, cuda="13.0"):
    def load(name):
        if name not in libraries:
            raise OSError(name)
        return libraries[name]

    monkeypatch.setattr(gpu.ctypes, "CDLL", load)
    monkeypatch.setattr(gpu.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(gpu.onnxruntime, "cuda_version", cuda)


@pytest.mark.parametrize(
    ("cuda", "version", "capability", "why"),
    [
        ("13.0", 12040, (8, 6), r"driver 580 or later, and this one is for CUDA 12\.4; .*<1\.27"),
        ("13.0", 13000, (7, 0), r"7\.5 \(Turing\) or later, and this one has 7\.0; .*<1\.27"),
        ("12.8", 11080, (8, 6), r"driver 525 or later, and this one is for CUDA 11\.8\.$"),
    ],
)
def test_a_driver_or_a_gpu_that_is_too_old_is_told_what_the_wheel_needs(
    folder, monkeypatch, cuda, version, capability, why
):
    install(monkeypatch, {"libcuda.so.1": Driver(version, capability)}, cuda)

    with pytest.raises(UserError, match=why):
        ImageEncoder(folder, "cuda")


@pytest.mark.parametrize(
    ("cuda", "version", "capability"),
    [("13.2", 13000, (7, 5)), ("12.8", 13000, (7, 0)), ("", 12020, (6, 1))],
)
def test_a_driver_of_the_same_major_version_or_later_will_do(
    monkeypatch, cuda, version, capability
):
    install(monkeypatch, {"libcuda.so.1": Driver(version, capability)}, cuda)

    assert gpu.why_no_gpu() is None


@pytest.mark.parametrize(
    ("failure", "told"),
    [
        ("2: out of memory", "CUDA failure 2: out of memory"),
        ("209: no kernel image is available for execution on the device", "no code for this GPU"),
    ],
)
def test_cudas_failures_are_told_without_the_cpp_around_them(failure, told):
    error = RuntimeError(
        "/onnxruntime_src/core/providers/cuda/cuda_call.cc:129 std::conditional_t<THRW, "
        "void, onnxruntime::common::Status> onnxruntime::CudaCall(ERRTYPE) [with bool THRW = true] "
        f"CUDA failure {failure} ; GPU=0 ; hostname=box ; line=282 ; expr=cudaSetDevice(0); \n\n"
    )

    assert told in cause(error)
    assert "onnxruntime::" not in cause(error)


@pytest.mark.parametrize(
    ("version", "providers", "warning"),
    [
        (None, [gpu.TENSORRT], None),
        (10, [gpu.TENSORRT], None),
        (11, [gpu.TENSORRT], "needs version 10, which `pip install 'tensorrt-cu13<11'` gives"),
        (10, [], "this onnxruntime lacks its provider"),
    ],
)
def test_a_tensorrt_that_cannot_be_used_is_reported(
    monkeypatch, caplog, version, providers, warning
):
    install(monkeypatch, {f"libnvinfer.so.{version}": object()})
    monkeypatch.setattr(gpu, "find_spec", lambda _: version)
    monkeypatch.setattr(gpu, "find_library", lambda _: None)
    monkeypatch.setattr(gpu.onnxruntime, "get_available_providers", lambda: providers)

    assert gpu.tensorrt_usable() == (version == 10 and not warning)
    assert warning in caplog.text if warning else not caplog.text
