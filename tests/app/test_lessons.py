"""Teaching a running daemon, and living with its classes."""

import base64
import json
import os

import numpy as np
import pillow_heif
from PIL import Image

from egzsl_daemon.cli.options import kafka_options
from egzsl_daemon.clients.labels import LabelsClient
from support.pictures import lesson_folder, photo, to_bytes
from support.rig import cli, until


def closes(rig):
    values = (message.value() for message in rig.read(".labels"))
    return [json.loads(value)["through"] for value in values if b'"close"' in value[:20]]


def test_a_plain_kafka_client_can_teach_and_the_session_ends_by_itself(rig):
    daemon = rig.start("--classes", "forklift")
    shots = rig.shots(["Forklift ", "pallet"])
    rig.send(".labels", [*shots, shots[0], {"label": "person", "description": "in a vest"}])

    assert until(lambda: closes(rig)) == [{"0": 11}]
    assert daemon.classes() == {"forklift": 5, "pallet": 5, "person": 0}
    (report,) = until(lambda: daemon.status()["sessions"])
    assert (report["session"], report["classes_added"], report["shots_added"]) == (1, 2, 10)
    assert until(lambda: rig.events("model")[-1]["labels_through"] == {"0": 12})


def test_teach_reports_the_lesson_and_names_what_was_refused(rig, tmp_path):
    daemon = rig.start()
    folder = lesson_folder(tmp_path / "lesson", ["red", "blue"])
    for litter in (".DS_Store", "red/Thumbs.db", "red/._0.jpg", "blue/notes.txt"):
        (folder / litter).write_bytes(b"litter")
    (folder / "red/SHOUTED.JPG").write_bytes(photo("red", 7))
    noise = np.random.default_rng(0).integers(0, 40, (1500, 2000, 3), np.uint8)
    (folder / "blue/huge.png").write_bytes(
        to_bytes(Image.fromarray(noise + np.uint8([0, 0, 200])), "PNG")
    )
    (folder / "blue/broken.jpg").write_bytes(photo("blue")[:700])
    pillow_heif.from_pillow(Image.new("RGB", (64, 64), "red")).save(folder / "red/IMG_1.HEIC")

    done = rig.cli("teach", folder, "--json", check=False)

    result = json.loads(done.stdout)
    assert done.returncode == 1
    assert list(result["refused"]) == [str(folder / "blue/broken.jpg")]
    assert (result["served"], result["session"]["shots_added"]) == (True, 13)
    assert daemon.classes() == {"red": 7, "blue": 6}
    (folder / "blue/broken.jpg").unlink()
    assert "Nothing was new" in rig.cli("teach", folder).stdout


def test_teaching_again_with_a_camera_gives_it_a_head_and_file_times_tell_visits(rig, tmp_path):
    rig.start()
    folder = lesson_folder(tmp_path / "lesson", ["red", "blue"], 6)
    for path in folder.glob("red/[012].jpg"):
        os.utime(path, (10**9, 10**9))
    rig.cli("teach", folder)

    told = rig.cli("teach", folder, "--camera", "gate").stdout
    rig.send("", [photo("red", 9)], key="gate")

    assert "0 new shots, 0 relabelled, 12 given their camera" in told
    assert "On 'gate', the shots of 'blue' come from one visit" in " ".join(told.split())
    assert rig.predictions(1)[0]["anomaly"] > 0


def test_a_dry_run_says_what_the_lesson_then_does(rig, tmp_path):
    rig.teach(daemon := rig.start(), ["known"])
    folder = lesson_folder(tmp_path / "lesson", ["red", "blue"])
    until(lambda: closes(rig))

    dry = json.loads(rig.cli("teach", folder, "--dry-run", "--json", "--model", rig.model).stdout)

    assert (len(rig.read(".labels")), daemon.classes()) == (6, {"known": 5})
    real = json.loads(rig.cli("teach", folder, "--json").stdout)
    for key in (
        "session",
        "first_classes_added",
        "shots_added",
        "accuracy_before",
        "accuracy_after",
    ):
        assert dry["session"][key] == real["session"][key]
    assert dry["session"]["first_classes_added"] == ["blue", "red"]


def test_classes_can_be_renamed_corrected_undone_and_forgotten(rig, tmp_path):
    daemon = rig.start("--classes", "given")
    folder = lesson_folder(tmp_path / "first", ["red", "blue"])
    rig.cli("teach", folder)
    rig.cli("teach", lesson_folder(tmp_path / "second", ["green"]))

    rig.cli("classes", "rename", "RED", "crimson")
    rig.cli("classes", "relabel", folder / "red/0.jpg", "blue")
    rig.cli("classes", "remove", folder / "red/1.jpg")
    rig.cli("classes", "undo")
    rig.cli("classes", "forget", "given")
    refused = rig.cli("classes", "forget", "nothing", check=False)

    assert (refused.returncode, refused.stderr) == (1, "Error: there is no class named 'nothing'\n")
    assert daemon.classes() == {"crimson": 3, "blue": 6}
    daemon.kill()
    assert rig.start("--classes", "given").classes() == {"crimson": 3, "blue": 6}


def test_a_removed_shot_is_erased_from_the_disk_and_the_state_topic(rig, tmp_path):
    daemon = rig.start()
    folder = lesson_folder(tmp_path / "lesson", ["red"])
    secret = (folder / "red/0.jpg").read_bytes()[-300:]

    def copies():
        latest = {message.key(): message.value() for message in rig.read(".state")}
        on_disk = (daemon.state_dir / "lessons.sqlite").read_bytes()
        # SQLite may split a picture across pages.
        found_on_disk = secret[:100] in on_disk or secret[-100:] in on_disk
        return found_on_disk, any(secret in (value or b"") for value in latest.values())

    rig.cli("teach", folder)
    until(lambda: copies() == (True, True))
    rig.cli("classes", "remove", folder / "red/0.jpg")

    assert until(lambda: copies() == (False, False))


def test_a_bad_label_is_a_dead_letter_once(rig):
    daemon = rig.start()
    strip = base64.b64encode(to_bytes(Image.new("1", (70_000_000, 1)), "PNG")).decode()
    bad = [photo("red"), {"op": "explode"}, {"op": "rollback", "to": 5}, {"label": " "}]
    bad.append({"label": "too long to resize", "image": strip})
    rig.send(".labels", [*bad, {"label": "good"}])
    until(lambda: daemon.classes() == {"good": 0})
    daemon.stop()
    rig.start()
    rig.start(box="replacement")

    letters = rig.dead_letters(len(bad))

    assert [(each["topic"], each["offset"]) for each in letters] == [
        (f"{rig.topic}.labels", str(offset)) for offset in range(len(bad))
    ]


def test_a_refusal_is_found_behind_a_crowd_of_dead_letters(rig):
    rig.start()
    client = LabelsClient(kafka_options(rig.topic, rig.broker.address))
    rig.send(".dead", [b"someone else's"] * 2_000)

    client.send({"op": "forget", "class": "nothing"})

    assert client.wait(90).refused == {0: "there is no class named 'nothing'"}


def test_hostile_labels_stay_text(rig, tmp_path):
    names = ["../x", "<script>alert(1)</script>", "=1+1", "\x1b[2J[bold]red", 'q"uo\\te']
    daemon = rig.start()
    rig.teach(daemon, names, 20)
    rig.send("", rig.frames(50, looks=5, camera="\x1b]0;title\x07\nforged"))
    rig.send(".labels", [{"op": "forget", "class": "\x1b[31m\nforged line"}])
    rig.dead_letters(1)

    assert {each["top"][0]["label"] for each in rig.predictions(50)} == set(names)
    watched = rig.cli("watch", "--from", "earliest", "--count", 50).stdout
    listed = cli("classes", "--http", daemon.http).stdout
    for text in (watched, listed, daemon.log, daemon.get("/metrics").text):
        assert "\x1b" not in text
        assert "\nforged" not in text
    assert r"\x1b[2J[bold]red" in listed
    assert len(watched.splitlines()) == 50
    assert not (tmp_path / "x").exists()
