import json
from typing import get_args, get_type_hints

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from egzsl_daemon.adaptation.paper import ABLATIONS
from egzsl_daemon.cli.evaluate import app, stream
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.errors import UserError
from egzsl_daemon.evaluation import picture_cache
from support.world import World

COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def evaluate(tiny_model):
    def run(*arguments):
        words = [*map(str, arguments), "--model", str(tiny_model)]
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    return run


@pytest.fixture
def pictures(tmp_path):
    random, root = np.random.default_rng(0), tmp_path / "$\\nonsense$"
    for split in ("train", "test"):
        for name, colour in COLOURS.items():
            folder = root / split / (name if split == "train" else name.upper())
            folder.mkdir(parents=True)
            for number in range(5):
                pixels = colour + random.integers(-30, 30, (64, 64, 3))
                Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
    (folder / "broken.png").write_bytes(b"not a picture")
    return root


@pytest.fixture
def embeddings(tmp_path, tiny_model):
    def write(**changes):
        world, labels = World(classes=6, dimension=32), np.tile(np.arange(6), 40)
        arrays = {
            "model": resolve_model(str(tiny_model)).manifest.name,
            "classes": list("abcdef"),
            "train_x": world.frames(labels).astype(np.float16),
            "train_y": labels,
            "test_x": world.frames(labels).astype(np.float16),
            "test_y": labels,
        } | changes
        np.savez(tmp_path / "data.npz", **{k: v for k, v in arrays.items() if v is not None})
        return tmp_path / "data.npz"

    return write


def test_a_folder_is_encoded_once_and_plotted(evaluate, pictures, tmp_path, monkeypatch):
    options = ("fscil", pictures, "--base", 2, "--way", 1)
    figures = json.loads(evaluate(*options, "--json"))
    assert figures == {"sessions": [100, 100], "avg": 100, "pd": 0, "nla": 100, "bma": 100}

    monkeypatch.delattr(picture_cache, "ImageEncoder")
    assert "AVG 100.0" in evaluate(*options, "--plot", tmp_path / "sessions.png")
    assert Image.open(tmp_path / "sessions.png").width > 500


@pytest.mark.parametrize(
    ("options", "extra"),
    [
        ("--start half", "h_"),
        ("--start shots --order rare --evolve off", "rare_"),
        ("--order few", "absent_"),
        ("--order open --evolve paper --ablation erm", ""),
    ],
)
def test_each_stream_reports_its_measures(evaluate, embeddings, options, extra):
    figures = json.loads(evaluate("stream", embeddings(), *options.split(), "--json"))
    assert set(figures) == {"frozen", "evolved", f"{extra}frozen", f"{extra}evolved"}
    assert all(0 <= value <= 100 for value in figures.values())


def test_a_stream_has_a_table_and_a_plot(evaluate, embeddings, tmp_path):
    assert "Accuracy" in evaluate("stream", embeddings(), "--plot", tmp_path / "curve.svg")
    assert "evolved" in (tmp_path / "curve.svg").read_text()


def test_every_ablation_of_the_paper_is_offered():
    choices, _ = get_args(get_type_hints(stream)["ablation"])
    assert set(get_args(choices)) == set(ABLATIONS)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"test_y": None}, "stream", "neither a folder nor"),
        ({"model": "other/model"}, "stream", "embeddings of other/model"),
        ({"test_x": np.ones((240, 8))}, "stream", "must have 32 numbers"),
        ({"test_x": np.full((240, 32), np.nan)}, "stream", "finite"),
        ({"train_y": np.full(240, 6)}, "stream", "index into classes"),
        ({"test_y": np.zeros(240, int)}, "stream --order few", "at least 3 classes"),
        ({}, "fscil", "only 6 classes"),
        ({}, "stream --ablation erm", "needs --evolve paper"),
        ({}, "stream --plot curve.txt", "ends in"),
    ],
)
def test_bad_input_is_explained(evaluate, embeddings, changes, options, message):
    with pytest.raises(UserError, match=message):
        evaluate(*options.split(), embeddings(**changes))


def test_a_missing_file_and_an_empty_folder_are_explained(evaluate, tmp_path):
    with pytest.raises(UserError, match="cannot read"):
        evaluate("stream", tmp_path / "nothing.npz")
    with pytest.raises(UserError, match="a folder of pictures for each class"):
        evaluate("stream", tmp_path)
