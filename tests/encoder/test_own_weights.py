"""`--model` with a folder of a user's own open_clip weights."""

import json
import os

import pytest
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from egzsl_daemon.encoder.folder import ModelFolder
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.own_weights import CONFIG, OwnWeights
from egzsl_daemon.errors import UserError
from egzsl_export.source import load_own_source
from support.models import TINY_CONFIG, tiny_source
from support.rig import cli

WEIGHTS = "open_clip_model.safetensors"


def describe(folder, **vision):
    config = TINY_CONFIG | {"custom_text": True, "vision_cfg": TINY_CONFIG["vision_cfg"] | vision}
    (folder / CONFIG).write_text(json.dumps({"model_cfg": config}), "utf-8-sig")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (folder := tmp_path / "my model").mkdir()
    describe(folder)
    save_file(tiny_source().model.state_dict(), folder / WEIGHTS)
    return folder


def load(folder):
    return load_own_source(OwnWeights.find(folder).model_name(), folder)


def test_weights_are_exported_once_and_again_when_they_change(
    folder, tiny_model, monkeypatch, capfd
):
    for module in ("open_clip", "sitecustomize"):
        (folder / f"{module}.py").write_text("raise SystemExit('this ran')")
    monkeypatch.chdir(folder)

    first = resolve_model(".")
    assert first.manifest.fingerprint == ModelFolder.open(tiny_model).manifest.fingerprint
    folder = folder.rename(folder.with_name("moved"))
    assert resolve_model(str(folder)) == first
    assert capfd.readouterr().err.count("Exporting") == 1

    before = (folder / WEIGHTS).stat()
    save_file(tiny_source(seed=1).model.state_dict(), folder / WEIGHTS)
    os.utime(folder / WEIGHTS, ns=(before.st_atime_ns, before.st_mtime_ns))
    second = resolve_model(str(folder)).manifest
    assert second.name != first.manifest.name and second.fingerprint != first.manifest.fingerprint


def test_a_checkpoint_of_open_clips_trainer_is_read(folder):
    state = tiny_source(seed=2).model.state_dict()
    (folder / WEIGHTS).unlink()
    wrapped = {f"module.{name}": tensor for name, tensor in state.items()}
    torch.save({"epoch": 3, "name": "run", "state_dict": wrapped}, folder / "epoch_3.pt")

    loaded = load(folder).model.state_dict()

    assert all(torch.equal(loaded[name], tensor) for name, tensor in state.items())


def test_a_tokenizer_in_the_folder_spares_the_download(folder):
    config = json.loads((folder / CONFIG).read_text("utf-8-sig"))
    named = {"hf_tokenizer_name": "not/online", "tokenizer_kwargs": {"clean": "canonicalize"}}
    config["model_cfg"]["text_cfg"] |= named
    (folder / CONFIG).write_text(json.dumps(config))
    Tokenizer(WordLevel({"?": 0, "van": 7}, "?")).save(str(folder / "tokenizer.json"))

    assert load(folder).tokenizer.compile().encode("van!").ids == [7]


def test_a_pickle_that_would_run_code_is_refused(folder, tmp_path, monkeypatch):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    (folder / WEIGHTS).unlink()
    torch.save({"state_dict": MakesAFolder()}, folder / "model.bin")

    with pytest.raises(UserError, match="could run code"):
        load(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda f: (f / CONFIG).unlink(), f"needs an {CONFIG}"),
        (lambda f: (f / WEIGHTS).unlink(), "has no weights"),
        (lambda f: (f / "epoch_1.pt").touch(), "several files of weights"),
        (lambda f: (f / CONFIG).write_text("{"), "is not JSON"),
        (lambda f: (f / CONFIG).write_text(json.dumps(TINY_CONFIG)), 'needs a "model_cfg"'),
        (lambda f: (f / WEIGHTS).write_text("version https://git-lfs"), "Cannot load"),
        (lambda f: describe(f, layers=3), "Missing key"),
        (lambda f: describe(f, timm_model_name=f"local-dir:{f}/siglip"), "not one of timm's own"),
    ],
)
def test_a_folder_that_is_no_whole_model_is_refused(folder, damage, reason):
    damage(folder)
    with pytest.raises(UserError, match=reason):
        load(folder)


def test_an_export_is_not_written_over_the_weights(folder):
    assert "holds open_clip weights" in cli("export", folder, "--model", folder, check=False).stderr
