"""Lessons go to another site, and photos are answered aside from the stream."""

import base64
import json
import os
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image

from egzsl_daemon.clients.lesson_folder import FILE
from egzsl_daemon.messages.labels import shot_id
from egzsl_daemon.web.api.classify import MOST_WAITING
from support.pictures import photo, to_bytes
from support.rig import COMMAND, Rig, cli, until

MANUAL = Path(__file__).parents[2] / "docs/sharing.md"
AWKWARD = ["in/out", "in_out", "..", "CON", "門" * 200]
ODD_CAMERA, ODD_REGION = ' ../"門"&a=1 ', "bay\t3/é"
ANSWER = ("label", "status", "score", "top", "regions", "anomaly", "camera", "model")
PROBES = [photo(colour, 50) for colour in ("red", "blue", "green", "white", "purple")]


@pytest.fixture(scope="module")
def site(broker, tiny_model, tmp_path_factory):
    """A daemon that has been taught in every way that there is."""
    with Rig(broker, tmp_path_factory.mktemp("site"), tiny_model) as rig:
        rig.start("--classes", "given", "--evolve", "off")
        door = {"door": {"box": [0.5, 0, 1, 0.8], "classes": ["open", "closed"]}}
        setup = {"op": "camera", "camera": "gate", "regions": door, "sensitivity": 1.5}
        noise = np.random.default_rng(0).integers(0, 60, (300, 400, 3), np.uint8)

        def shot(label, picture, **fields):
            return {"label": label, "image": base64.b64encode(picture).decode(), **fields}

        odd = {"op": "camera", "camera": ODD_CAMERA, "objects": True, "clock": [0, 0, 0.3, 0.1]}
        odd["regions"] = {ODD_REGION: {"box": [0, 0.5, 0.5, 1]}}
        labels = [setup, odd, {"label": "van", "description": "tall and white"}]
        for seed in range(5):
            when = {"camera": "gate", "taken": 10**12 + seed * 10**6}
            labels += [
                shot("open", photo("red", seed), region="door", **when),
                shot("closed", photo("blue", seed), region="door", **when),
                shot("yard", photo("green", seed), camera="gate", background=True),
                # As the console sends a region's crop, here with a clock in nanoseconds.
                shot(
                    "yard", photo("white", seed), camera=ODD_CAMERA, cropped=ODD_REGION, taken=2**61
                ),
                {"op": "close", "through": {0: 10**6}},
            ]
        formats = ("PNG", "WEBP", "BMP", "GIF", "TIFF")
        for seed, (name, format) in enumerate(zip(AWKWARD, formats, strict=True)):
            labels.append(shot(name, photo("purple", seed, format=format)))
        labels += [shot("CON", to_bytes(Image.fromarray(noise), "PNG"))]  # too large to keep whole
        labels += [*rig.shots(["vector"], 3), shot("CON", photo("pink")), shot("CON", photo("tan"))]
        labels += [
            {"op": "remove", "shot": shot_id(photo("pink"))},
            {"op": "relabel", "shot": shot_id(photo("tan")), "to": "in/out"},
        ]
        rig.send(".labels", labels)
        until(lambda: rig.daemons[0].classes().get("in/out") == 2)
        yield rig


@pytest.fixture(scope="module")
def exported(site):
    """The labels topic has lost its records, so this comes from the state topic alone."""
    until(lambda: site.daemons[0].status()["sessions"])
    until(lambda: any(b"bookmark" in message.key() for message in site.read(".state")))
    site.expire(".labels")
    site.cli("classes", "export", site.folder / "lesson", "--classes", "given")
    return site.folder / "lesson"


def ask(daemon, body, token=None, **query):
    headers = {"Authorization": f"Bearer {token or daemon.token}"}
    address = f"http://{daemon.http}/api/classify"
    return httpx.post(
        address, content=body, params=query, headers=headers, trust_env=False, timeout=60
    )


def answer(prediction):
    return {field: prediction.get(field) for field in ANSWER}


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_an_export_is_ordinary_class_folders(exported):
    kinds = {each.name: {f.suffix for f in each.iterdir()} for each in exported.glob("*/")}

    assert kinds == {
        "open": {".jpg"},
        "closed": {".jpg"},
        "yard": {".jpg"},
        "in_out (2)": {".png", ".jpg"},
        "in_out": {".webp"},
        "__": {".bmp"},
        "_CON": {".gif", ".jpg"},
        "門" * 40: {".tif"},
        "vector": {".json"},
    }
    assert photo("pink") not in files(exported).values()


def test_another_site_gets_the_same_model(site, exported, rig):
    first, second = site.daemons[0], rig.start("--evolve", "off")

    told = rig.cli("teach", exported).stdout

    assert "11 new classes, 30 new shots" in told and "Set up 2 cameras" in told
    for field in ("classes", "setups", "model_version", "accuracy"):
        assert second.status()[field] == first.status()[field]
    for probe in PROBES:
        for camera in ("gate", ODD_CAMERA, ""):
            ours, theirs = (ask(each, probe, camera=camera).json() for each in (first, second))
            assert answer(ours) == answer(theirs)

    rig.cli("cameras", "set", "gate", "--region", "door=0,0,0.5,0.5")
    assert "gate keeps its own set-up" in rig.cli("teach", exported).stderr
    original = answer(ask(first, PROBES[0], camera="gate").json())
    assert answer(ask(second, PROBES[0], camera="gate").json()) != original
    rig.cli("teach", exported, "--setups", "replace")
    assert answer(ask(second, PROBES[0], camera="gate").json()) == original


def test_an_export_adds_no_shot_where_it_came_from(site, exported):
    assert "0 new classes, 0 new shots, 0 relabelled." in site.cli("teach", exported).stdout


def test_an_export_overwrites_nothing(site, exported):
    before = files(exported)
    assert "is not empty" in site.cli("classes", "export", exported, check=False).stderr
    assert files(exported) == before and (exported / FILE).exists()


def test_classify_answers_as_the_stream_does_and_leaves_no_trace(site, tmp_path):
    daemon, before = site.daemons[0], site.daemons[0].status()
    for number, probe in enumerate([*PROBES, PROBES[0][:300]]):
        (tmp_path / f"{number}.jpg").write_bytes(probe)

    where = ["--topic", site.topic, "--state-dir", daemon.state_dir]
    done = cli("classify", tmp_path, "--camera", "gate", "--json", *where, check=False)

    lines = list(map(json.loads, done.stdout.splitlines()))
    assert [line["file"] for line in lines] == [str(tmp_path / f"{n}.jpg") for n in range(5)]
    assert done.returncode == 1 and "5.jpg: the picture" in done.stderr
    assert lines[0]["regions"][0]["label"] == "open" and lines[2]["status"] == "background"
    after = daemon.status()
    assert (after["frames"], after["cameras"]) == (0, [])
    assert after["model_version"] == before["model_version"]
    assert site.read(".predictions") == site.read(".dead") == site.events("label") == []

    site.send("", PROBES, key="gate")
    assert list(map(answer, site.predictions(5))) == list(map(answer, lines))


def test_classify_from_elsewhere_needs_the_token_and_the_right_topic(site, tmp_path):
    daemon, file = site.daemons[0], tmp_path / "a.jpg"
    file.write_bytes(PROBES[0])
    command = ["classify", file, "--camera", "gate", "--http", daemon.http]
    home = {"env": os.environ | {"XDG_STATE_HOME": str(tmp_path)}, "check": False}

    assert "  door: open (" in cli(*command, "--token", daemon.token).stdout
    assert "give its --http and --token" in cli(*command, "--topic", site.topic, **home).stderr
    assert "not other" in cli(*command, "--token", daemon.token, "--topic", "other", **home).stderr
    assert ask(daemon, PROBES[0], token="guess").status_code == 401


def test_the_endpoint_takes_what_the_frames_topic_takes(site):
    daemon = site.daemons[0]

    found = ask(daemon, json.dumps(site.embedding(0, id="mine"))).json()

    assert (found["label"], found["id"], found["offset"]) == ("vector", "mine", -1)
    for body, reason in [(b"", "empty"), (b"hello", "not an image"), (b"{}", '"image"')]:
        refusal = ask(daemon, body)
        assert (refusal.status_code, reason in refusal.text) == (400, True)
    assert ask(daemon, PROBES[0], camera="x" * 201).status_code == 400


def test_the_manuals_request_works(site, tmp_path):
    if shutil.which("curl") is None:
        pytest.skip("curl is not installed")
    daemon = site.daemons[0]
    (tmp_path / "a.jpg").write_bytes(PROBES[0])
    (example,) = re.findall(r"```sh\n(TOKEN=.*?)```", MANUAL.read_text(), re.S)
    script = example.replace("egzsl-daemon", shlex.join(COMMAND)).replace(
        "127.0.0.1:9480", daemon.http
    )
    variables = os.environ | {"EGZSL_STATE_DIR": str(daemon.state_dir), "no_proxy": "*"}

    printed = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=variables)

    assert json.loads(printed)["regions"][0]["label"] == "open"


def test_a_crowd_of_photos_is_answered_or_told_to_wait(site):
    daemon, large = site.daemons[0], photo("red", size=(1500, 1000), format="PNG")

    with ThreadPoolExecutor(48) as threads:
        replies = list(threads.map(lambda _: ask(daemon, large, camera="gate"), range(48)))

    answers = [answer(reply.json()) for reply in replies if reply.status_code != 429]
    assert len(answers) >= MOST_WAITING and all(each == answers[0] for each in answers)
