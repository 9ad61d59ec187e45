import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from egzsl_daemon.encoder import cpu, runtime
from egzsl_daemon.encoder.folder import ModelFolder
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.errors import UserError
from support.models import drop_patches


@pytest.fixture
def folder(tiny_model, tmp_path):
    return ModelFolder.open(tiny_model).copy_to(tmp_path / "model")


def scramble(folder, precision):
    """Stands for a host whose arithmetic in that precision is wrong."""
    path = folder.path / f"image.{precision}.safetensors"
    save_file({name: array[::-1].copy() for name, array in load_file(path).items()}, path)


@pytest.mark.parametrize("count", [0, 1, 3, 37])
def test_any_number_of_pictures_gives_unit_rows_in_order(folder, count):
    encoder, reference = ImageEncoder(folder, "cpu"), folder.reference()
    rows = np.arange(count) % len(reference.pixels)
    vectors = encoder.encode(reference.pixels[rows])
    assert (encoder.provider, encoder.precision) == ("CPUExecutionProvider", "int8")
    assert vectors.shape == (count, 32)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(vectors, reference.image_vectors[rows], atol=0.02)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_patches_come_with_the_same_vectors_unless_the_folder_has_none(folder, count):
    pixels, encoder = folder.reference().pixels[:count], ImageEncoder(folder, "cpu")
    vectors, patches = encoder.encode_with_patches(pixels)
    np.testing.assert_array_equal(vectors, encoder.encode(pixels))
    assert (folder.manifest.patch_grid, patches.shape) == (4, (count, 16, 128))

    drop_patches(folder.path)
    plain = ImageEncoder(ModelFolder.open(folder.path), "cpu").encode_with_patches(pixels)
    np.testing.assert_array_equal(plain[0], vectors)
    assert plain[1] is None


def test_two_threads_share_an_encoder(folder):
    encoder = ImageEncoder(folder, "cpu")
    batches = np.random.default_rng(0).integers(0, 256, (20, 3, 64, 64, 3), np.uint8)
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(encoder.encode, batches))
    np.testing.assert_array_equal(together, [encoder.encode(batch) for batch in batches])


def test_a_precision_that_is_wrong_on_this_host_is_passed_over(folder, caplog):
    scramble(folder, "int8")
    assert ImageEncoder(folder, "cpu").precision == "fp32"
    assert "Not using int8" in caplog.text
    scramble(folder, "fp32")
    with pytest.raises(UserError, match="No graph"):
        ImageEncoder(folder, "cpu")


def test_an_overflow_costs_the_precision_and_not_the_frame(folder, monkeypatch):
    encoder, reference = ImageEncoder(folder, "cpu"), folder.reference()
    monkeypatch.setattr(encoder._engine, "run", lambda *_: [np.full((12, 32), np.inf)])
    np.testing.assert_allclose(encoder.encode(reference.pixels), reference.image_vectors, atol=1e-4)
    assert encoder.precision == "fp32"


def test_threads_follow_the_quota_and_never_spin(folder, monkeypatch):
    monkeypatch.setattr(cpu, "usable_cores", lambda: 3)
    engine = cpu.CpuEngine(folder.path / "image.int8.onnx")
    for session, threads in ((engine._one_core, 1), (engine._all_cores, 3)):
        options = session.get_session_options()
        assert options.intra_op_num_threads == threads
        assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"


def test_two_onnxruntime_wheels_are_reported(folder, tmp_path, monkeypatch):
    for wheel in ("onnxruntime", "onnxruntime_gpu"):
        (tmp_path / f"{wheel}-1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    runtime.require_one_wheel.cache_clear()
    with pytest.raises(UserError, match=r"^onnxruntime and .* `pip uninstall"):
        ImageEncoder(folder)


SERVE = """
import os, sys

def audit(event, arguments):
    assert not event.startswith("socket."), event
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"], os.environ["HF_HUB_DISABLE_TELEMETRY"])

sys.addaudithook(audit)
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.text import TextEncoder

folder = resolve_model(sys.argv[1])
ImageEncoder(folder, "cpu")
TextEncoder(folder).encode(["a cat"])
print(sorted({"torch", "open_clip", "onnx", "huggingface_hub"} & set(sys.modules)))
"""


def test_serving_needs_no_torch_no_network_and_sends_no_telemetry(tiny_model, tmp_path):
    command = [sys.executable, "-c", SERVE, tiny_model]
    output = subprocess.check_output(command, env={"XDG_CACHE_HOME": tmp_path}, text=True)
    assert output.splitlines() == ["1 1", "[]"]
