import json

import numpy as np
import pytest
from typer.testing import CliRunner

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.cli.evaluate import app
from egzsl_daemon.encoder.folder import ModelFolder
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.evaluation import picture_cache
from egzsl_daemon.evaluation.cameras import replay
from egzsl_daemon.evaluation.cameras.footage import Frame, encode_sets
from egzsl_daemon.evaluation.cameras.protocols import NOVELTY, STATES, classes_of
from egzsl_daemon.evaluation.cameras.scores import Outcome, score_novelty, score_states
from egzsl_daemon.evaluation.cameras.sets import read_sets
from support.fixed_camera import frame
from support.models import drop_patches
from support.pictures import photo
from support.rig import Rig, until


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def evaluate(tiny_model):
    def run(*arguments, model=tiny_model):
        words = ["cameras", *map(str, arguments), "--model", str(model), "--seeds", "2"]
        printed = CliRunner().invoke(app, words, catch_exceptions=False).stdout
        return json.loads(printed) if "--json" in arguments else printed

    return run


def footage(folder, looks, count=12, draw=photo):
    """A set in which the classes take turns. `draw` makes a picture from a look and a seed."""
    folder.mkdir()
    lines = ["file,camera,seconds,label"]
    for number, label in enumerate(list(looks) * count):
        (folder / f"{number}.jpg").write_bytes(draw(looks[label], number))
        lines.append(f"{number}.jpg,{folder.name},{2 * number},{label}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture
def gate(tmp_path):
    return footage(tmp_path / "gate", {"empty": "green", "van [red]": "red", "car": "blue"})


def test_shots_come_from_early_frames_that_are_never_streamed():
    frames = [Frame(label, None, None, False) for label in ["a", "b"] * 4 + ["a"] * 96]
    splits = [STATES.split(frames, ["a", "b"], seed) for seed in (0, 1)]
    for split in splits:
        assert [shot.label for shot in split.shots] == ["a"] * 5 + ["b"] * 2
        assert split.stream == [frames[5], frames[7], *frames[24:]]
        assert not set(split.shots) & set(split.stream)
    assert set(splits[0].shots) != set(splits[1].shots)

    usual = NOVELTY.split(frames, ["a"], 0)
    assert [shot.label for shot in usual.shots] == ["a"] * 16
    assert usual.stream == frames[1:8:2] + frames[29:]


def test_the_figures_of_a_stream_that_is_small_enough_to_count():
    run = [
        Outcome("empty", "empty", "empty", 0.99, 0.2),
        Outcome("empty", "empty", "empty", 0.99, 0.5),
        Outcome("empty", "van", "van", 0.95, 0.9),
        Outcome("empty", None, "van", 0.99, 1.5),
        Outcome("van", "van", "van", 0.6, 0.9),
        Outcome("van", None, "van", 0.6, 2.0),
        Outcome("van", None, "van", 0.6, None),
        Outcome("van", "empty", "empty", 0.6, 0.1),
    ]
    states = score_states([run, run], without_shots=run[:5])
    assert (states.right, states.names, states.unknown, states.sure_wrong) == (37.5, 75, 37.5, 12.5)
    van = states.classes["van"]
    assert (van.frames, van.recall, van.unknown) == (4, 25, 50)
    assert van.confusion == {"van": 25, "empty": 25}

    novelty = score_novelty([run], "empty")
    assert (novelty.caught, novelty.false_alarms, novelty.caught_by_class) == (50, 25, {"van": 50})
    assert novelty.auroc == pytest.approx(100 * (2.5 + 4 + 0) / 12)


def test_both_protocols_run_and_pictures_are_encoded_once(evaluate, gate, monkeypatch):
    (gate / "35.jpg").write_bytes(b"not a picture")
    report = evaluate(gate, "--json")
    states, novelty = (report[protocol]["sets"]["gate"] for protocol in ("states", "novelty"))
    assert {name: each["frames"] for name, each in states["classes"].items()} == {
        "car": 6,
        "empty": 7,
        "van [red]": 7,
    }
    assert (states["right"], report["states"]["mean"]["right"]) == (100, 100)
    assert (novelty["usual"], novelty["caught"], novelty["auroc"]) == ("empty", 100, 100)

    monkeypatch.delattr(picture_cache, "ImageEncoder")
    (gate / "0.jpg").rename(gate / "first.jpg")
    (table := gate / "labels.csv").write_text(table.read_text().replace("\n0.jpg", "\nfirst.jpg"))
    assert evaluate(table, "--json") == report
    rows = [line.split() for line in evaluate(gate).splitlines()]
    assert ["3", "van", "[red]", "7", "100.0", "0.0", ".", ".", "100"] in rows


def test_sets_can_share_one_model(evaluate, gate, tmp_path, monkeypatch):
    dock = footage(tmp_path / "dock", {"open": "yellow", "shut": "purple"})
    taught, teach = [], replay.teach
    monkeypatch.setattr(replay, "teach", lambda s, text: taught.append(s) or teach(s, text))
    report = evaluate(gate, dock, "--together", "--shots", 4, "--evolve", "off", "--json")
    assert [(len(s.classes), len(s.labels)) for s in taught[:3]] == [(5, 0), (5, 20), (5, 20)]
    assert (list(report["states"]["sets"]), list(report["novelty"]["sets"])) == (
        ["gate", "dock"],
        ["gate"],
    )


def test_a_model_without_patches_has_no_auroc(evaluate, gate, tiny_model, tmp_path):
    assert evaluate(gate, "--protocol", "novelty", "--json")["novelty"]["mean"]["auroc"] == 100
    drop_patches(old := ModelFolder.open(tiny_model).copy_to(tmp_path / "old").path)
    report = evaluate(gate, "--protocol", "novelty", "--json", model=old)
    assert "states" not in report
    assert report["novelty"]["mean"]["auroc"] is None


def test_the_answers_are_those_of_a_running_daemon(broker, real_model, tmp_path):
    def draw(thing, seed):
        return photo("black", noise=0) if thing == "dark" else frame("grass", thing, seed)

    looks = {"empty": None, "visitor": "cat", "stranger": "rocket", "outage": "dark"}
    files = read_sets([footage(tmp_path / "gate", looks, 6, draw)])
    model = ModelFolder.open(real_model)
    frames = encode_sets(files, model)["gate"]
    pictures = {f: file.path.read_bytes() for f, file in zip(frames, files["gate"], strict=True)}
    split = STATES.split(frames, classes_of(frames[:2]), seed=0)
    learner = Learner(replay.lesson(split.classes, split.shots, TextEncoder(model)), "off")
    offline = list(replay.play(learner, split.stream))

    with Rig(broker, tmp_path, real_model) as rig:
        daemon = rig.start("--evolve", "off", "--no-reuse")
        for shot in split.shots:
            rig.send(".labels", [pictures[shot]], headers={"label": shot.label, "camera": "gate"})
        until(lambda: daemon.classes() == {"empty": 3, "visitor": 3})
        rig.send("", [pictures[each] for each in split.stream], key="gate")
        served = rig.predictions(len(offline))

    assert {each["status"] for each in served} >= {"known", "blank"}
    assert [each["label"] for each in served] == [each.label for each in offline]
    scores = [each["score"] for each in served]
    np.testing.assert_allclose(scores, [each.score for each in offline], atol=1e-3)
    anomalies = [each.get("anomaly") for each in served]
    assert anomalies == pytest.approx([each.anomaly for each in offline], abs=1e-3)
