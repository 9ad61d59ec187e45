"""The cameras of the config file, under `publish` and under `run`."""

import base64
import io
import json
import subprocess

import numpy as np
import pytest
from PIL import Image

from egzsl_daemon.cli.publish import read_cameras
from egzsl_daemon.errors import UserError
from support.broker import free_port
from support.pictures import photo
from support.receivers import Webhook
from support.rig import COMMAND, Rig, RunningDaemon, cli, headers, until
from support.rtsp import RtspCamera, encoded, plain

PASSWORD = "hunter2 #/?@%41"


def test_one_publish_reads_them_all_and_reports_the_one_that_fails(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("GATE_PASSWORD", PASSWORD)
    (tmp_path / "yard").write_text(f"{PASSWORD}\n")
    with (
        RtspCamera(plain("red"), login=f"admin:{PASSWORD}").serving() as gate,
        RtspCamera(plain("blue"), login=f"admin:{PASSWORD}").serving() as yard,
    ):
        (config := tmp_path / "site.toml").write_text(f"""
            topic = "{rig.topic}"
            brokers = "{rig.broker.address}"
            [cameras.gate]
            address = "rtsp://admin:${{GATE_PASSWORD}}@{gate.address}/main"
            [cameras."Hof Süd"]
            address = "rtsp://admin:${{file:{tmp_path / "yard"}}}@{yard.address}/main"
            fps = 5
            [cameras.dock]
            address = "rtsp://admin:hunter2@{yard.address}/main"
        """)
        command = [*COMMAND, "publish", "--config", config, "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as publisher:
            try:
                until(lambda: len({each.key() for each in rig.read("")}) == 3)
            finally:
                publisher.terminate()
            summary, log = publisher.communicate()

    records = rig.read("")
    last = {each.key().decode(): each for each in records}
    fault = "it refuses the user name or password (401)"
    assert headers(last.pop("dock")) == {"camera": "dock", "fault": fault}
    pictures = {name: Image.open(io.BytesIO(each.value())) for name, each in last.items()}
    colours = {name: np.argmax(each.getpixel((5, 5))) for name, each in pictures.items()}
    assert colours == {"gate": 0, "Hof Süd": 2}
    assert json.loads(summary)["sent"] == sum(bool(each.value()) for each in records)
    assert f"No frames from dock: {fault}" in log
    assert "hunter2" not in log
    assert publisher.returncode == 0


def test_they_wait_for_a_kafka_that_has_yet_to_start(tmp_path):
    (config := tmp_path / "site.toml").write_text(f"""
        topic = "site"
        brokers = "127.0.0.1:{free_port()}"
        cameras.gate.address = "rtsp://127.0.0.1:{free_port()}/main"
    """)
    command = [*COMMAND, "publish", "--config", config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as publisher:
        waits = any("The cameras have to wait" in line for line in publisher.stderr)
        publisher.terminate()
        publisher.communicate()

    assert (waits, publisher.returncode) == (True, 0)


def test_replicas_with_one_file_share_its_cameras_and_take_over(broker, tmp_path, tiny_model):
    names = ["gate", "yard", "dock", "bay"]
    with Rig(broker, tmp_path, tiny_model, 2) as rig, RtspCamera(plain("red")).serving() as camera:
        (config := tmp_path / "site.toml").write_text(
            "".join(f'[cameras.{name}]\naddress = "{camera.url}"\n' for name in names)
        )
        first, second = (rig.start("--config", config, box=box, wait=False) for box in "ab")

        def served(daemon):
            return {each["name"] for each in daemon.status()["cameras"] if each["frames"]}

        until(lambda: served(first) and served(second) and len(camera.viewers) == len(names))
        until(lambda: sorted([*served(first), *served(second)]) == sorted(names))
        first.stop()
        until(lambda: all(f"Connected to {name}" in second.log for name in names))
        until(lambda: served(second) == set(names) and len(camera.viewers) == len(names))


def test_one_file_and_one_command_lead_from_a_camera_to_an_alert(tmp_path, tiny_model):
    view = Image.open(io.BytesIO(photo("red"))).resize((160, 120))
    with RtspCamera(encoded([view] * 5)).serving() as camera, Webhook() as hook:
        (config := tmp_path / "site.toml").write_text(f"""
            topic = "site"
            brokers = "embedded"
            model = "{tiny_model}"
            cameras.gate = {{address = "{camera.url}", fps = 2}}
            cameras.yard.address = "rtsp://admin:hunter2@127.0.0.1:{free_port()}/main"
            receivers.hook.url = "{hook.url}"
            alerts.stranger.classes = ["unknown"]
        """)
        daemon = RunningDaemon(["--config", config], tmp_path / "state", tmp_path / "log")
        try:
            until(lambda: daemon.code("/healthz") and hook.alerts, 200)
            listed = cli("cameras", "list", "--config", config, "--http", daemon.http, "--json")
            daemon.stop()
        finally:
            daemon.kill()

    assert hook.alerts[0]["camera"] == "gate"
    assert Image.open(io.BytesIO(base64.b64decode(hook.alerts[0]["picture"]))).size == view.size
    assert "Connection refused" in listed.stdout
    assert "hunter2" not in daemon.log + listed.stdout
    assert camera.requests[-1].startswith(b"TEARDOWN")


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ('url = "rtsp://a:hunter2@cam"', "unknown field `url`"),
        ("fps = 1", "missing required field `address`"),
        ('address = "a:hunter2@cam/main"', "must begin like rtsp://"),
        ('address = "rtsp://a:hunter2@cam"\nfps = 0', "fps takes a number above 0"),
        ('address = "rtsp://a:hunter2@cam"\nfps = nan', "fps takes a number above 0"),
        ('address = "rtsp://a:1/hunter2@cam"', "two hosts"),
        ('address = "rtsp://a:${NO_SUCH_WORD}@cam"', "NO_SUCH_WORD is not set"),
        ('address = "rtsp://a:hunter2@cam"\ntrust = "any"', "not encrypted"),
        ('address = "rtsps://a:hunter2@cam"\ntrust = "sha256:abc"', "64 hexadecimal digits"),
        ('address = "rtsps://a:hunter2@cam"\ntrust = "/no/such.pem"', "cannot read /no/such.pem"),
        ('address = "rtsps://a:hunter2@cam"\ntrust = "/dev/null"', "holds no certificate"),
        ('address = "rtsps://a:hunter2@cam"\ntransport = "udp"', "transport is for rtsp://"),
    ],
)
def test_a_mistake_is_named_with_its_camera_and_without_its_password(table, why, tmp_path):
    (config := tmp_path / "site.toml").write_text(f"[cameras.gate]\n{table}")

    with pytest.raises(UserError, match=rf"site.toml, \[cameras.gate\]: .*{why}") as caught:
        read_cameras(config)

    assert "hunter2" not in str(caught.value)


def test_one_camera_can_be_picked_without_the_passwords_of_the_others(tmp_path):
    (config := tmp_path / "site.toml").write_text(
        '[cameras.gate]\naddress = "0"\n[cameras.yard]\naddress = "${NO_SUCH_WORD}"'
    )

    assert list(read_cameras(config, only="gate")) == ["gate"]
    with pytest.raises(UserError, match="no camera named dock, but gate, yard"):
        read_cameras(config, only="dock")
