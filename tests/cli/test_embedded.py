"""A trial without Kafka: the commands find the broker that the daemon holds."""

import json

import numpy as np
import pytest
from PIL import Image

from support.pictures import to_bytes
from support.rig import RunningDaemon, cli

PHOTOS = 64


@pytest.fixture
def start(tmp_path, tiny_model, monkeypatch):
    config, daemons = tmp_path / "site.toml", []
    config.write_text(f"""
        topic = "feed"
        brokers = "embedded"
        state-dir = "{tmp_path / "state"}"
        model = "{tiny_model}"
        """)
    monkeypatch.setenv("EGZSL_CONFIG", str(config))

    def start():
        daemons.append(RunningDaemon([], tmp_path / "state", tmp_path / f"{len(daemons)}.log"))
        return daemons[-1].ready()

    yield start
    for daemon in daemons:
        daemon.kill()


def test_a_lesson_larger_than_the_broker_is_learned_kept_and_exported_whole(start, tmp_path):
    (tmp_path / "lesson/noise").mkdir(parents=True)
    for seed in range(PHOTOS):
        noise = np.random.default_rng(seed).integers(0, 256, (250, 250, 3), np.uint8)
        (tmp_path / f"lesson/noise/{seed}.png").write_bytes(to_bytes(Image.fromarray(noise), "PNG"))
    (tmp_path / "lesson/noise/0-bad.png").write_bytes(b"no picture")
    assert sum(each.stat().st_size for each in tmp_path.glob("lesson/*/*")) > 2 * 5 * 2**20
    daemon = start()

    taught = json.loads(cli("teach", tmp_path / "lesson", "--json", check=False).stdout)

    assert taught["shots"] == taught["session"]["shots_added"] == PHOTOS
    assert list(taught["refused"]) == [str(tmp_path / "lesson/noise/0-bad.png")]
    daemon.stop()
    assert "start `egzsl-daemon run` first" in cli("classes", "undo", check=False).stderr

    assert start().classes() == {"noise": PHOTOS}
    exported = cli("classes", "export", tmp_path / "export")
    assert (len(list(tmp_path.glob("export/noise/*"))), exported.stderr) == (PHOTOS, "")
    assert "0 new shots" in cli("teach", tmp_path / "export", "--dry-run").stdout
