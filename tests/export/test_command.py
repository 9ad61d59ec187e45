import json

import pytest
from safetensors.numpy import load_file, save_file

from egzsl_daemon.cli.export import export
from egzsl_daemon.encoder import check, models
from egzsl_daemon.encoder.folder import REFERENCE, ModelFolder
from egzsl_daemon.errors import UserError
from support.models import drop_patches


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr(check, "_TIMED_SECONDS", 0.05)


def test_a_folder_is_written_and_checked(tiny_model, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    export(tmp_path, str(tiny_model), check=True, device="cpu", json=True)
    report = json.loads(capsys.readouterr().out)
    assert ModelFolder.open(tmp_path).manifest == ModelFolder.open(tiny_model).manifest
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert (report["check"]["precision"], report["check"]["faults"]) == ("int8", [])
    assert report["check"]["frames_per_second"] > 0
    assert all(file.stat().st_mode & 0o004 for file in tmp_path.iterdir())


def test_a_folder_that_holds_the_model_is_checked_without_fetching_it(tiny_model, capsys):
    export(tiny_model, ModelFolder.open(tiny_model).manifest.name, check=True, device="cpu")
    assert "passed" in capsys.readouterr().out


def test_a_folder_without_patches_is_written_again_or_else_kept(
    tiny_model, tmp_path, monkeypatch, capsys
):
    new, old = ModelFolder.open(tiny_model), tmp_path / "old"
    drop_patches(new.copy_to(old).path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(models, "find_spec", lambda _: None)
    export(old, new.manifest.name, check=True, device="cpu")
    printed = capsys.readouterr()
    assert "passed" in printed.out
    assert "stays as it is" in printed.err

    new.copy_to(models.cache_path() / "models" / new.manifest.name.replace("/", "--"))
    export(old, new.manifest.name)
    assert ModelFolder.open(old).manifest == new.manifest


@pytest.mark.parametrize("kind", ["image", "text"])
def test_the_check_fails_when_vectors_stray(tiny_model, tmp_path, kind):
    ModelFolder.open(tiny_model).copy_to(tmp_path)
    reference = {name: array.copy() for name, array in load_file(tmp_path / REFERENCE).items()}
    reference[f"{kind}_vectors"][-1] *= -1
    save_file(reference, tmp_path / REFERENCE)
    with pytest.raises(UserError, match=f"check failed: the {kind} cosine"):
        export(model=str(tmp_path), check=True, device="cpu")


def test_a_place_that_is_taken_is_refused(tiny_model, tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(UserError, match="of its own"):
        export(tmp_path, str(tiny_model))
    with pytest.raises(UserError, match="Cannot write"):
        export(tmp_path / "manifest.json", str(tiny_model))
    assert (tmp_path / "manifest.json").read_text() == "{}"
