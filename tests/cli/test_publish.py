"""`publish`, and the commands that look at a running daemon."""

import io
import json
import re
import subprocess

import av
import numpy as np
import pytest
from PIL import Image

from egzsl_daemon.clients.live.source import live_name
from support.pictures import photo, to_bytes
from support.rig import COMMAND, cli, headers, until
from support.rtsp import FlakyCamera


@pytest.fixture
def clip(tmp_path):
    """Two seconds at ten frames a second."""
    with av.open(str(tmp_path / "dock.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=64, height=48)
        for index in range(20):
            frame = av.VideoFrame.from_image(Image.new("RGB", (64, 48), (10 * index, 0, 0)))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return tmp_path / "dock.mp4"


def in_background(rig, *arguments):
    where = ["--topic", rig.topic, "--brokers", rig.broker.address]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments), *where], **pipes)


def test_a_folder_goes_in_counting_order_and_large_photos_are_shrunk(rig, tmp_path):
    folder = tmp_path / "yard"
    folder.mkdir()
    noise = np.random.default_rng(0).integers(0, 255, (1000, 1500, 3), np.uint8)
    files = {"9.JPG": photo("red"), "10.png": to_bytes(Image.fromarray(noise), "PNG"), "a.txt": b""}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    rig.delete("")
    rig.create("", **{"max.message.bytes": "200000"})

    result = json.loads(rig.cli("publish", folder, "--json").stdout)

    small, large = rig.read("")
    assert (result["sent"], small.key(), small.value()) == (2, b"yard", files["9.JPG"])
    assert headers(large) == {"camera": "yard", "file": str(folder / "10.png")}
    width, height = Image.open(io.BytesIO(large.value())).size
    assert width / height == pytest.approx(1.5, abs=0.01)


def test_a_video_keeps_its_own_timing(rig, clip):
    rig.cli("publish", clip)

    frames = rig.read("")
    assert {frame.key() for frame in frames} == {b"dock"}
    assert np.diff([frame.timestamp()[1] for frame in frames]) == pytest.approx([100] * 19, abs=1)


def test_a_video_can_be_thinned_and_looped_until_stopped(rig, clip):
    with in_background(rig, "publish", clip, "--fps", 2, "--loop", "--camera", "gate") as publisher:
        frames = until(lambda: len(found := rig.read("")) >= 5 and found)
        publisher.terminate()
        assert "as the camera gate" in publisher.stdout.read()

    reds = [Image.open(io.BytesIO(frame.value())).getpixel((5, 5))[0] for frame in frames[:5]]
    assert reds == pytest.approx([0, 50, 100, 150, 0], abs=6)
    assert publisher.returncode == 0


def test_a_lost_rtsp_camera_is_reconnected_and_its_password_stays_hidden(rig):
    def colours():
        pixels = (Image.open(io.BytesIO(frame.value())).getpixel((5, 5)) for frame in rig.read(""))
        return {int(np.argmax(pixel)) for pixel in pixels}

    with FlakyCamera([None, "red", "blue"]).serving() as camera:
        address = f"rtsp://admin:hunter2@{camera.address}/main"
        with in_background(rig, "publish", address) as publisher:
            try:
                until(lambda: colours() == {0, 2})
            finally:
                publisher.terminate()
            output = publisher.stdout.read()

    assert {frame.key().decode()[:-4] for frame in rig.read("")} == {"127.0.0.1-"}
    assert "trying until it answers" in output
    assert "hunter2" not in output


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:hunter2@cam:554/live?channel=",
        "rtsp://admin:hun/ter2@cam/channel",
        "rtsp://cam/user=admin&password=hunter2&channel=",
        "http://cam/video?password=a@hunter2/",
        "rtsp://cam/admin/a@hunter2/",
    ],
)
def test_a_camera_is_named_apart_from_its_other_channels_and_without_its_password(address):
    first, second = live_name(f"{address}1"), live_name(f"{address}2")

    assert first != second
    assert re.fullmatch(r"cam(era)?-[0-9a-f]{4}", first)


def test_watch_status_and_the_listings(rig):
    daemon = rig.start()
    rig.teach(daemon, ["a", "b", "c"], 20)
    rig.send("", rig.frames(40, looks=2, cameras=2))
    rig.predictions(40)
    until(lambda: daemon.status()["checkpoints"])

    one = ["watch", "--from", "earliest", "--camera", "cam-1", "--count", 1]
    assert json.loads(rig.cli(*one, "--json").stdout)["offset"] == 1
    assert rig.cli(*one, "--events").stdout.endswith("cam-1  unknown -> b\n")
    status = " ".join(cli("status", "--http", daemon.http).stdout.split())
    assert "Classes 3 with 60 shots: a, b, c" in status
    assert "Device {provider}, {precision}".format(**daemon.status()) in status
    assert "Lag 0 frames" in status
    listed = json.loads(cli("classes", "list", "--json", "--http", daemon.http).stdout)
    assert listed == [{"name": name, "shots": 20} for name in "abc"]
    assert cli("checkpoints", "--http", daemon.http).stdout.split()[2].isdecimal()


def test_teach_gives_up_clearly_when_no_daemon_runs_and_the_lesson_is_kept(rig):
    done = rig.cli("teach", "--label", "forklift", "--timeout", 1, check=False)

    assert done.returncode == 1
    assert f"it is stored in {rig.topic}.labels" in done.stderr
    assert rig.start().classes() == {"forklift": 0}
