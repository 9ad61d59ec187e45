"""End to end with the real weights."""

import re

from egzsl_daemon.demo.scene import KNOWN_BY_NAME, UNKNOWN_THING, write_frames
from support.pictures import photo
from support.rig import Rig, cli
from support.yard import Yard, walker


def test_the_demo_learns_a_new_object(real_model):
    done = cli("demo")

    heard = re.findall(r"frames of a (.+?) +-> (.+?) x(\d+)", done.stdout)
    things = [*KNOWN_BY_NAME, UNKNOWN_THING, UNKNOWN_THING, *KNOWN_BY_NAME]
    answers = [*KNOWN_BY_NAME, "unknown", UNKNOWN_THING, *KNOWN_BY_NAME]
    assert [each[:2] for each in heard] == list(zip(things, answers, strict=True))
    assert min(int(times) for _, _, times in heard) >= 5
    assert f"3 tracks -> {', '.join(KNOWN_BY_NAME)}\n" in done.stdout
    assert "Console: http://127.0.0.1:" in done.stderr
    assert "#token=" not in done.stdout + done.stderr


def test_the_demo_takes_a_source_of_your_own(tiny_model, tmp_path):
    for number in range(3):
        (tmp_path / f"{number}.jpg").write_bytes(photo("red", number))

    done = cli("demo", "--source", tmp_path, "--classes", "red,blue", "--model", tiny_model)

    assert "3 frames were answered" in done.stdout


def test_the_demo_finds_objects_in_a_source_of_your_own(tiny_model, tmp_path):
    (tmp_path / "0.jpg").write_bytes(Yard().jpeg())
    for number in range(1, 5):
        thing = walker(20 * number, size=(50, 90))
        (tmp_path / f"{number}.jpg").write_bytes(Yard().jpeg([thing]))

    done = cli("demo", "--source", tmp_path, "--objects", "--model", tiny_model)

    assert re.search(r"frame +1: nothing\n +frame +\d: .+ x1\n", done.stdout)


def test_serving_on_apache_kafka_needs_neither_torch_nor_a_hub(
    broker, real_model, tmp_path, monkeypatch
):
    write_frames(tmp_path / "frames", frames_each=2)
    (tmp_path / "torch.py").write_text("raise ImportError('torch is not installed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with Rig(broker, tmp_path, real_model) as rig:
        rig.start("--classes", ",".join(KNOWN_BY_NAME))
        rig.cli("teach", "--label", "part 7741", tmp_path / "frames/0006.jpg")
        rig.cli("publish", tmp_path / "frames")

        answers = [each["top"][0]["label"] for each in rig.predictions(8)]

    assert answers == [name for name in (*KNOWN_BY_NAME, "part 7741") for _ in range(2)]
