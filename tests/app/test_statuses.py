"""Why a frame has no label, and the events that tell of it."""

import os
import time

import numpy as np
from PIL import Image

from support.pictures import photo, to_bytes
from support.rig import cli, until


def told(rig, count):
    """The cameras' events so far, once there are `count` of them."""

    def enough():
        events = [each for each in rig.read_json(".events") if each["type"] != "model"]
        return len(events) >= count and events

    return until(enough)


def changes(events):
    return [(each["type"], each["previous"], each["label"], each["status"]) for each in events]


def printed_status(daemon):
    return cli("status", "--http", daemon.http).stdout


def flat(level, seed=0):
    noise = np.random.default_rng(seed).normal(0, 2, (120, 160, 3))
    return to_bytes(Image.fromarray((level + noise).clip(0, 255).astype(np.uint8)))


def test_an_intruder_is_told_from_the_background_across_a_restart(rig):
    daemon = rig.start("--evolve", "off")
    rig.send(".labels", [rig.embedding(0, label="usual", background=True) for _ in range(20)])
    rig.teach(daemon, ["van", "bike"], 20, first_look=1)
    usual, van = (rig.embedding(look, camera="yard") for look in (0, 1))
    intruder = usual | {"embedding": [-value for value in usual["embedding"]]}
    rig.send("", [usual] * 10)
    rig.predictions(10)
    daemon.stop()
    daemon = rig.start("--evolve", "off")
    rig.send("", [usual] * 10 + [intruder] * 10 + [van] * 10 + [usual, intruder] * 5)

    events, answers = told(rig, 4), rig.predictions(50)

    assert changes(events) == [
        ("status", None, None, "background"),
        ("status", "background", None, "unknown"),
        ("label", None, "van", "known"),
        ("label", "van", None, "unknown"),
    ]
    for event in events:
        for field in event.keys() - {"type", "previous", "region"}:
            assert event[field] == answers[event["offset"]][field]
    assert (events[0]["model"], events[0]["group"]) == (rig.manifest.name, f"egzsl-{rig.topic}")
    until(lambda: daemon.metric("egzsl_answers_total") == 40)
    for status, count in {"known": 10, "unknown": 15, "background": 15, "blank": 0}.items():
        assert daemon.metric("egzsl_answers_total", status=status) == count
    assert daemon.metric("egzsl_camera_unknown_frames_total") == 15


def test_a_frame_that_shows_nothing_is_blank_until_its_like_is_taught(rig):
    daemon = rig.start()
    rig.send(".labels", [photo("red", seed) for seed in range(5)], headers={"label": "red"})
    until(lambda: daemon.classes() == {"red": 5})
    rig.send("", [flat(level) for level in (3, 128) * 5], key="room")

    assert {(each["label"], each["status"]) for each in rig.predictions(10)} == {(None, "blank")}
    assert changes(told(rig, 1)) == [("status", None, None, "blank")]
    assert daemon.metric("egzsl_evolution_seen_frames_total") == 0
    assert "room is blank" in printed_status(daemon)

    rig.send(".labels", [flat(3, seed) for seed in range(1, 6)], headers={"label": "night"})
    until(lambda: daemon.classes().get("night") == 5)
    rig.send("", [flat(3), flat(250)], key="room")

    assert [each["status"] for each in rig.predictions(12)[10:]] == ["known", "blank"]


def test_silence_is_told_once_and_so_is_the_return(rig, tmp_path):
    hurry = "from egzsl_daemon.pipeline import pace\npace.LEAST_SILENCE_SECONDS = 3\n"
    (tmp_path / "sitecustomize.py").write_text(hurry)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    hurried = os.environ | {"PYTHONPATH": path}
    rig.send("", rig.frames(10, camera="dock"), timestamp=int(time.time() * 1000))
    daemon = rig.start(env=hurried)

    assert changes(told(rig, 2))[1] == ("status", "unknown", None, "silent")
    assert daemon.metric("egzsl_camera_silent", camera="dock") == 1

    daemon.stop()
    rig.start(env=hurried)
    rig.send("", rig.frames(1, camera="dock"))

    assert changes(told(rig, 3))[2] == ("status", "silent", None, "unknown")


def test_a_camera_that_sends_only_damaged_frames_is_shown_with_the_reason(rig):
    daemon = rig.start()
    rig.send("", [photo("red")[:700]] * 2, key="dock")
    rig.send("", [{"camera": "gate", "image": "/frames/1.jpg"}])
    rig.dead_letters(3)

    dock, gate = daemon.status()["cameras"]

    assert (dock["name"], dock["refused"], dock["frames"]) == ("dock", 2, 0)
    assert "cut short" in dock["refusal"]
    assert (gate["name"], gate["refused"]) == ("gate", 1)
    assert "gate: its last frame was refused" in printed_status(daemon)
    assert daemon.metric("egzsl_camera_last_frame_timestamp_seconds") is None


def test_no_two_names_share_a_metric_series(rig):
    daemon = rig.start()
    names = [None, "(unnamed)", r"\(unnamed)", "a\n", r"a\n", r"a\\n"]
    classes = ["(other)", "bell\a", r"bell\x07"]
    rig.teach(daemon, classes, 20)
    rig.send("", [frame for name in names for frame in rig.frames(9, camera=name)])
    until(lambda: daemon.metric("egzsl_answers_total") == 9 * len(names))

    def values(metric, label):
        return {each.labels[label] for each in daemon.samples() if each.name == metric}

    assert len(values("egzsl_camera_frames_total", "camera")) == len(names)
    assert len(values("egzsl_predictions_total", "class") - {"(other)"}) == len(classes)
