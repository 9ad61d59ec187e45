import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler

import pytest
from filelock import FileLock

from egzsl_daemon.encoder.folder import MANIFEST, ModelFolder, staged
from egzsl_daemon.encoder.models import cache_path, resolve_model
from egzsl_daemon.errors import UserError
from support.models import TINY_CONFIG, drop_patches, tiny_source
from support.rtsp import Loopback


@pytest.fixture
def copy(tiny_model, tmp_path):
    return ModelFolder.open(tiny_model).copy_to(tmp_path / "model").path


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An offline Hugging Face cache that holds the tiny model, and an empty cache of ours."""
    from safetensors.torch import save_file

    repository = tmp_path / "hub/models--someone--tiny"
    snapshot = repository / "snapshots" / ("0" * 40)
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(snapshot.name)
    config = {"model_cfg": TINY_CONFIG | {"custom_text": True}, "preprocess_cfg": {}}
    (snapshot / "open_clip_config.json").write_text(json.dumps(config))
    save_file(tiny_source().model.state_dict(), snapshot / "open_clip_model.safetensors")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return snapshot


class MirrorFile(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        return super().translate_path(path.rpartition("/")[2])

    def end_headers(self):
        self.send_header("ETag", sha256(self.path.encode()).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        super().end_headers()


def test_weights_come_from_a_mirror_whose_timeouts_are_decades(hub, tiny_model, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setenv("HF_HUB_CACHE", str(cache_path() / "empty"))
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1500000000")
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1500000000")
    with Loopback(partial(MirrorFile, directory=hub)).serving() as mirror:
        monkeypatch.setenv("HF_ENDPOINT", f"http://{mirror.address}")
        fetched = resolve_model("hf-hub:someone/tiny")
    assert fetched.manifest.fingerprint == ModelFolder.open(tiny_model).manifest.fingerprint


def test_two_first_uses_export_once_and_later_ones_need_no_weights(hub, tiny_model, capfd):
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(resolve_model, ["hf-hub:someone/tiny"] * 2)
    printed = capfd.readouterr()
    assert (printed.out, printed.err.count("Exporting")) == ("", 1)
    assert first.manifest.fingerprint == ModelFolder.open(tiny_model).manifest.fingerprint
    (hub / "open_clip_model.safetensors").unlink()
    assert first == second == resolve_model("hf-hub:someone/tiny")


def test_a_cached_export_without_patches_serves_until_it_can_be_made_again(hub, tiny_model, caplog):
    old = ModelFolder.open(tiny_model).copy_to(cache_path() / "models/hf-hub--someone--tiny")
    drop_patches(old.path)
    weights = hub / "open_clip_model.safetensors"
    away = weights.rename(hub.parent / "away")
    assert resolve_model("hf-hub:someone/tiny").manifest.patch_grid == 0
    assert "has no patch tokens. Cannot fetch" in caplog.text

    away.rename(weights)
    new = resolve_model("hf-hub:someone/tiny").manifest
    assert (new.patch_grid, new.fingerprint) == (4, old.manifest.fingerprint)


def test_a_model_without_its_weights_is_never_served_untrained(hub):
    (hub / "open_clip_model.safetensors").unlink()
    with pytest.raises(UserError, match=r"Cannot fetch .* `egzsl-daemon export FOLDER`"):
        resolve_model("hf-hub:someone/tiny")


def test_the_exporting_child_ends_with_its_parent(tmp_path):
    command = [sys.executable, "-m", "egzsl_export", "a/b", tmp_path / "model"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with FileLock(tmp_path / "model.lock"), subprocess.Popen(command, **pipes) as child:
        assert "Waiting" in child.stderr.readline()
        child.stdin.close()
        assert (child.wait(60), child.stderr.read()) == (1, "")


@pytest.mark.parametrize(
    "name", ["", "ViT-B-16", "./absent", "/no/such", "../x", "~nobody9/x", "x" * 5000]
)
def test_a_name_that_is_nothing_is_refused_at_once(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="is not a folder, an ARCH/TAG"):
        resolve_model(name)


@pytest.mark.parametrize(
    ("file", "change", "reason"),
    [
        (MANIFEST, lambda data: data[:50], "not a model folder"),
        (MANIFEST, lambda data: data.replace(b'"format": 1', b'"format": 9'), "format 9"),
        ("text.safetensors", lambda data: data[:-1], "cut short"),
    ],
)
def test_a_damaged_folder_is_refused(copy, file, change, reason):
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    with pytest.raises(UserError, match=reason):
        resolve_model(str(copy))


def test_an_export_that_fails_leaves_the_folder_as_it_was(copy):
    before = {file.name: file.read_bytes() for file in copy.iterdir()}
    with pytest.raises(KeyboardInterrupt), staged(copy) as stage:
        (stage / "text.onnx").write_text("half")
        raise KeyboardInterrupt
    assert {file.name: file.read_bytes() for file in copy.iterdir()} == before
