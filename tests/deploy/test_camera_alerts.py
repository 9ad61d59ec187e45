import io
import time

import numpy as np
from PIL import Image

from support.deploy import Prometheus, alert_rules
from support.pictures import photo, to_bytes
from support.rig import until

CAMERAS = [f"bay-{number}" for number in range(40)]
FAULTS = {"bay-7": "Silent", "bay-19": "Frozen", "bay-33": "Covered", "bay-34": "Covered"}
EXPECTED = {(f"EgzslCamera{fault}", camera) for camera, fault in FAULTS.items()}
PATIENCE = 4


def hurried_rules():
    """Seconds in place of minutes. Nothing keeps firing, so only the daemon's memory can."""
    return [
        {
            "alert": rule["alert"],
            "expr": rule["expr"].replace("> 300", f"> {PATIENCE}"),
            "for": "2s",
            "annotations": rule["annotations"],
        }
        for rule in alert_rules()
        if rule["alert"].startswith("EgzslCamera")
    ]


class Cameras:
    """Each looks at a still scene, through a sensor's noise."""

    def __init__(self, rig):
        self.faulty = False
        self._rig = rig
        self._noise = np.random.default_rng(0)
        self._scenes = {
            name: np.asarray(Image.open(io.BytesIO(photo("gray", seed, (64, 64), noise=40))))
            for seed, name in enumerate(CAMERAS)
        }

    def _picture(self, name):
        scene, noise = self._scenes[name], self._noise.normal(0, 3, (64, 64, 3))
        match name if self.faulty else None:
            case "bay-7":
                return None
            case "bay-19":
                pixels = scene
            case "bay-33":  # a cloth
                pixels = 25 + noise
            case "bay-34":  # pure black, which never changes either
                pixels = 0 * scene
            case _:
                pixels = scene + noise
        return to_bytes(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))

    def film_until(self, condition):
        def filmed():
            for name in CAMERAS:
                if picture := self._picture(name):
                    self._rig.producer.produce(self._rig.topic, picture, name)
            self._rig.producer.flush()
            time.sleep(0.4)
            return condition()

        until(filmed)


def test_the_faulty_ones_of_forty_cameras_are_named_across_a_restart(rig, tmp_path):
    daemon, cameras = rig.start(), Cameras(rig)
    with Prometheus(tmp_path, [daemon], hurried_rules()) as prometheus:

        def named():
            alerts = prometheus.firing()
            assert all(a["labels"]["camera"] in a["annotations"]["summary"] for a in alerts)
            return {(a["labels"]["alertname"], a["labels"]["camera"]) for a in alerts}

        def unchanged():
            return daemon.metric("egzsl_camera_unchanged_seconds", camera="bay-19") or 0

        cameras.film_until(lambda: len(prometheus.query("egzsl_camera_contrast_ratio")) == 40)
        cameras.faulty = True
        cameras.film_until(lambda: named() == EXPECTED)

        frozen_for = unchanged()
        daemon.stop()
        until(lambda: not named())
        rig.start("--http", daemon.http, wait=False)  # `daemon` goes on speaking to this address
        until(lambda: prometheus.query("egzsl_ready == 1"))
        cameras.film_until(unchanged)
        assert unchanged() > frozen_for
        cameras.film_until(lambda: named() == EXPECTED)

        cameras.faulty = False
        cameras.film_until(lambda: not named())
        assert len(prometheus.query("egzsl_camera_contrast_ratio")) == 40
