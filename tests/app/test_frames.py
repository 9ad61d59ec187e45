"""Frames in, predictions out."""

import base64
import io
import json
import shutil
import subprocess
import time
from collections import Counter

import pytest
from confluent_kafka import Producer
from PIL import Image

from support.checkpoints import checkpoint_with
from support.pictures import lesson_folder, photo, to_bytes
from support.rig import Rig, until


def test_every_frame_form_gets_its_prediction(rig, tmp_path):
    rig.start()
    rig.cli("teach", lesson_folder(tmp_path / "lesson", ["red", "blue"]))
    red, blue = photo("red", 9), photo("blue", 9, format="PNG")
    encoded = base64.b64encode(blue).decode()
    rig.send("", [red], headers={"camera": "by-header"}, key="ignored", timestamp=1798900000000)
    rig.send("", [red], key="by-key")
    rig.send("", [{"image": encoded, "camera": "dock-3", "id": "own-id"}])
    rig.send("", [{"image": f"data:image/png;base64,{encoded}"}, rig.embedding(0, id=7)])

    answers = rig.predictions(5)

    assert [each["camera"] for each in answers] == ["by-header", "by-key", "dock-3", None, None]
    assert [each["top"][0]["label"] for each in answers[:4]] == ["red", "red", "blue", "blue"]
    assert [each["id"] for each in answers[2:]] == ["own-id", f"{rig.topic}/0/3", 7]
    first = answers[0]
    assert first == {
        "id": f"{rig.topic}/0/0",
        "camera": "by-header",
        "topic": rig.topic,
        "partition": 0,
        "offset": 0,
        "timestamp": 1798900000000,
        "label": "red",
        "status": "known",
        "score": first["top"][0]["score"],
        "top": [{"label": "red", "score": first["score"]}, first["top"][1]],
        "model": rig.manifest.name,
        "group": f"egzsl-{rig.topic}",
        "model_version": first["model_version"],
    }
    assert first["model_version"] in {event["model_version"] for event in rig.events("model")}
    assert rig.read(".predictions")[0].key() == b"by-header"


def test_frames_are_unknown_until_a_class_is_taught(rig):
    daemon = rig.start()
    rig.send("", rig.frames(2))

    assert [(each["label"], each["top"]) for each in rig.predictions(2)] == [(None, [])] * 2
    assert daemon.metric("egzsl_unknown_frames_total") == 2


def test_a_bad_frame_costs_one_dead_letter(rig):
    daemon = rig.start()
    jpeg = photo("red", size=(640, 480))
    bad = {
        b"": "empty",
        None: "empty",
        jpeg[: len(jpeg) // 2]: "cut short",
        b"\0\0\0\0\x07avro": "Schema Registry",
        bytes(640 * 480 * 3): "raw pixel",
        json.dumps(rig.embedding(0) | {"model": "other/model"}): "other/model",
        '{"image": "/etc/passwd.jpg"}': "not base64",
    }
    rig.send("", [value for each in bad for value in (each, jpeg)])

    letters = rig.dead_letters(len(bad))

    assert len(rig.predictions(len(bad))) == len(bad)
    for index, (letter, words) in enumerate(zip(letters, bad.values(), strict=True)):
        assert words in letter.pop("error")
        assert letter == {"topic": rig.topic, "partition": "0", "offset": str(2 * index)}
    assert not any(message.value() for message in rig.read(".dead"))
    assert daemon.metric("egzsl_dead_letters_total", source="frames") == len(bad)
    assert daemon.log.count("Dead letter") == 1


def test_a_header_whose_name_is_not_utf8_is_a_dead_letter(rig):
    if shutil.which("kcat") is None:  # Python's client cannot write one
        pytest.skip("kcat is not installed")
    rig.start()
    kcat = ["kcat", "-P", "-b", rig.broker.address, "-t", rig.topic, "-H", b"\xff=x"]
    subprocess.run(kcat, input=b"frame", check=True, timeout=60)
    rig.send("", rig.frames(1))

    assert rig.dead_letters(1)[0]["error"] == "a header's name is not UTF-8"
    assert rig.predictions(1)[0]["offset"] == 1


def test_dead_letters_carry_a_copy_when_asked(rig):
    rig.start("--dead-letter-copies")
    rig.send("", [b"junk"])

    assert until(lambda: rig.read(".dead"))[0].value() == b"junk"


def test_a_flicker_makes_no_event(rig):
    rig.teach(rig.start(), ["empty", "forklift", "pallet"], 20)
    looks = [0] * 15 + [1] + [0] * 5 + [1, 1, 0] + [1] * 15
    rig.send("", [rig.embedding(look, camera="dock") for look in looks])
    rig.predictions(len(looks))

    events = until(lambda: len(found := rig.events("label")) > 1 and found)

    assert [(e["camera"], e["region"], e["previous"], e["label"]) for e in events] == [
        ("dock", None, None, "empty"),
        ("dock", None, "empty", "forklift"),
    ]


def test_an_unchanged_scene_is_reused_and_still_answered_by_the_current_model(rig):
    daemon = rig.start()
    rig.cli("cameras", "set", "exact", "--no-reuse")
    still, start = photo("red"), int(time.time() * 1000) - 60_000

    def send(camera, image, milliseconds):
        rig.send("", [image], key=camera, timestamp=start + milliseconds)

    for milliseconds in (0, 100, 200):
        send("door", still, milliseconds)
        send("exact", still, milliseconds)
    rig.predictions(6)
    rig.send(".labels", [photo("red", seed) for seed in range(5)], headers={"label": "red"})
    until(lambda: daemon.classes() == {"red": 5})
    send("door", still, 300)
    send("door", still, 30_000)
    send("door", photo("blue"), 30_100)

    answers = rig.predictions(9)

    door = [each for each in answers if each["camera"] == "door"]
    assert [each.get("reused", False) for each in door] == [False, True, True, True, True, False]
    assert (door[2]["label"], door[3]["label"]) == (None, "red")
    assert not any(each.get("reused") for each in answers if each["camera"] == "exact")


def test_answers_evolve_between_checkpoints(rig):
    daemon, probe = rig.start("--checkpoint-interval", 3600), rig.embedding(0)
    rig.teach(daemon, ["a", "b", "c"], count=1)
    until(lambda: daemon.status()["sessions"])  # A later lesson would renew evolution too.
    sent = 0

    def ranking_after(frames):
        nonlocal sent
        rig.send("", [*frames, probe])
        sent += len(frames) + 1
        return rig.predictions(sent)[-1]["top"]

    base = ranking_after([])
    checkpoint_with(daemon, 1)
    until(lambda: ranking_after(rig.frames(30)) != base, 20)


def test_regions_are_taught_and_answered_by_themselves(rig, tmp_path):
    def yard(left, right, seed):
        picture = Image.new("RGB", (320, 120), right)
        picture.paste(Image.open(io.BytesIO(photo(left, seed))))
        return to_bytes(picture)

    rig.start()
    regions = ["--region", "door=0,0,0.5,1", "--region", "bay=0.5,0,1,1:green"]
    rig.cli("cameras", "set", "yard", "--only", "RED,blue", *regions)
    rig.cli("teach", lesson_folder(tmp_path / "lesson", ["green"]))
    for colour in ("red", "blue"):
        (tmp_path / colour).mkdir()
        for seed in range(5):
            (tmp_path / colour / f"{seed}.jpg").write_bytes(yard(colour, "green", seed))
        rig.cli(
            "teach", tmp_path / colour, "--label", colour, "--camera", "yard", "--region", "door"
        )
    rig.send("", [yard("blue", "red", 9)], key="yard")
    rig.send("", [photo("blue", 9)], key="elsewhere")

    in_yard, elsewhere = rig.predictions(2)

    door, bay = in_yard["regions"]
    assert (door["region"], door["label"]) == ("door", "blue")
    assert [each["label"] for each in bay["top"]] == ["green"]
    assert (door["status"], bay["status"], bay["label"]) == ("known", "unknown", None)
    assert {each["label"] for each in in_yard["top"]} == {"red", "blue"}
    assert (elsewhere["label"], len(elsewhere["top"])) == ("blue", 3)


def test_a_region_without_shots_is_answered_by_those_that_others_share(rig):
    daemon = rig.start()
    spaces = [f"--region={n}={n / 4},0,{(n + 1) / 4},1" for n in range(3)]
    rig.cli("cameras", "set", "lot", *spaces)
    for colour in ("red", "blue"):
        for seed in range(6):
            headers = {"label": colour, "camera": "lot", "region": str(seed % 2)}
            rig.send(".labels", [photo(colour, seed)], headers=headers)
    until(lambda: daemon.classes() == {"red": 6, "blue": 6})
    rig.send("", [photo("blue", 9)], key="lot")

    (answer,) = rig.predictions(1)

    assert [each["top"][0]["label"] for each in answer["regions"]] == ["blue"] * 3
    assert all("anomaly" in each for each in answer["regions"])


def test_max_lag_skips_old_frames_and_says_so(rig):
    rig.send("", rig.frames(50), timestamp=int(time.time() * 1000) - 3_600_000)
    daemon = rig.start("--max-lag", 600, "--classes", "a,b")
    rig.predictions(50)
    rig.send("", rig.frames(5))

    answers = rig.predictions(55)

    skipped = [each for each in answers if each.get("skipped")]
    assert len(skipped) >= 45
    assert all(each["top"] == [] and each["label"] is None for each in skipped)
    assert all(each["top"] for each in answers[50:])
    assert daemon.metric("egzsl_frames_skipped_total") == len(skipped)
    assert until(lambda: daemon.status()["frames"] == 55 - len(skipped))
    assert daemon.status()["frames_skipped"] == len(skipped)


def test_max_lag_does_not_go_by_a_camera_s_clock(rig):
    rig.start("--max-lag", 600, "--classes", "a,b")
    rig.send("", rig.frames(50), timestamp=int(time.time() * 1000) - 3_600_000)

    assert not any(each.get("skipped") for each in rig.predictions(50))


def test_transaction_markers_are_neither_lag_nor_lost_frames(rig):
    daemon = rig.start()
    producer = Producer({"bootstrap.servers": rig.broker.address, "transactional.id": rig.topic})
    producer.init_transactions()
    for _ in range(5):
        producer.begin_transaction()
        producer.produce(rig.topic, photo("red"))
        producer.commit_transaction()

    assert [each["offset"] for each in rig.predictions(5)] == [0, 2, 4, 6, 8]
    time.sleep(1)  # for the lag to be measured again
    assert until(lambda: daemon.status()["lag"] == 0)
    assert daemon.status()["frames_expired"] == 0


def test_from_latest_skips_the_backlog_of_a_new_group_only(rig):
    rig.send("", rig.frames(5))
    daemon = rig.start("--from", "latest")
    until(lambda: daemon.status()["partitions"])
    daemon.stop()
    rig.send("", rig.frames(2))
    rig.start("--from", "latest")

    assert [each["offset"] for each in rig.predictions(2)] == [5, 6]


def test_it_creates_its_topics_and_waits_for_the_frames_topic(broker, tmp_path, tiny_model):
    with Rig(broker, tmp_path, tiny_model, partitions=0) as rig:
        daemon = rig.start("--from", "latest")
        assert f"The topic {rig.topic} does not exist yet" in daemon.log
        rig.teach(daemon, ["taught meanwhile"])
        rig.create("")
        rig.send("", rig.frames(3))

        assert len(rig.predictions(3)) == 3
        assert rig.settings(".labels").items() >= {
            ("retention.ms", "-1"),
            ("cleanup.policy", "delete"),
        }
        assert rig.settings(".state")["cleanup.policy"] == "compact"
        assert daemon.status()["problems"] == []


def test_metrics_tell_what_happened(rig):
    daemon = rig.start()
    rig.teach(daemon, ["a", "b", "c"], 20)
    rig.send("", [*rig.frames(600), photo("red")])
    answers = rig.predictions(601)
    until(lambda: daemon.metric("egzsl_learning_sessions_total") == 1)

    assert daemon.metric("egzsl_frames_total") == 601
    assert daemon.metric("egzsl_latency_seconds_count") == 601
    assert daemon.metric("egzsl_confidence_ratio_sum") == pytest.approx(
        sum(each["score"] for each in answers), abs=0.1
    )
    for label in "abc":
        count = sum(each["label"] == label for each in answers)
        assert daemon.metric("egzsl_predictions_total", **{"class": label}) == count > 150
    for stage in ("parse", "decode", "encode", "classify", "publish", "evolve", "teach"):
        assert daemon.metric("egzsl_stage_seconds_total", stage=stage) > 0
    assert daemon.metric("egzsl_lag_frames") == 0
    assert daemon.metric("egzsl_evolution_steps_total") > 0
    assert 0 < daemon.metric("egzsl_evolution_kept_ratio") <= 1
    assert 0 <= daemon.metric("egzsl_checkpoint_age_seconds") < 600
    last_frame = daemon.metric("egzsl_camera_last_frame_timestamp_seconds", camera="cam-1")
    assert last_frame == pytest.approx(time.time(), abs=600)
    status = daemon.status()
    in_use = {"provider": status["provider"], "precision": status["precision"]}
    assert daemon.metric("egzsl_daemon_info", **in_use) == 1
    assert "on {provider} in {precision}".format(**in_use) in daemon.log


def test_a_foreign_host_header_is_refused_and_the_rest_needs_a_token(rig):
    daemon = rig.start()

    for path in ("/healthz", "/readyz", "/metrics", "/api/status"):
        assert daemon.get(path).status_code == 200
        assert daemon.get(path, headers={"Host": "evil.example"}).status_code == 403
    assert daemon.get("/api/anything").status_code == 401
    assert daemon.get("/api/anything", headers={"Authorization": "Bearer no"}).status_code == 401
    signed = {"Authorization": f"Bearer {daemon.token}"}
    assert daemon.get("/api/anything", headers=signed).status_code == 404


def test_many_classes_and_cameras_make_a_bounded_scrape(rig):
    daemon = rig.start()
    rig.send(".labels", rig.shots([f"class {number}" for number in range(300)], 2))
    until(lambda: sum(daemon.classes().values()) == 600)
    rig.send("", rig.frames(1_800, looks=300, cameras=600))
    answers = rig.predictions(1_800)
    until(lambda: daemon.metric("egzsl_frames_total") == 1_800)

    series = Counter(sample.name for sample in daemon.samples())

    assert series["egzsl_predictions_total"] == 200 + 1
    assert series["egzsl_camera_frames_total"] == 500
    assert daemon.metric("egzsl_predictions_total") == sum(bool(each["label"]) for each in answers)
