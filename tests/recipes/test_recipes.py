"""The README's first steps and each recipe of docs/recipes.md, run from the page itself."""

import base64
import csv
import io
import json
import re
import shutil

import numpy as np
import pytest
import yaml
from PIL import Image

from support.broker import free_port
from support.fixed_camera import frame
from support.models import export_tiny
from support.pictures import lesson_folder, photo, to_bytes
from support.receivers import MailServer, Mosquitto, Webhook
from support.recipes import ROOT, Recipe, sections
from support.rig import Rig, until
from support.rtsp import RtspCamera, encoded


@pytest.fixture
def site(broker, tmp_path, tiny_model):
    """No topic exists yet, as on a new cluster."""
    with Rig(broker, tmp_path, tiny_model, partitions=0) as rig:
        yield rig


def save(folder, **pictures):
    folder.mkdir(parents=True)
    for name, picture in pictures.items():
        (folder / f"{name}.jpg").write_bytes(picture)


class Camera(RtspCamera):
    """It shows one picture until it is given another."""

    def __init__(self, picture):
        super().__init__([], rate=5, login="admin:secret")
        self.show(picture)

    def show(self, picture):
        self.frames = encoded([Image.open(io.BytesIO(picture))], crf="12")

    def film(self):
        return iter(lambda: self.frames[0], None)


def test_the_readme_leads_to_an_alert_with_its_picture(site):
    """The test's own environment stands in for the install, and `teach` for the console."""
    for name, colour in (("person", "red"), ("empty", "blue")):
        save(site.folder / "photos" / name, **{str(seed): photo(colour, seed) for seed in range(5)})
    (site.folder / ".venv/bin").mkdir(parents=True)
    (site.folder / ".venv/bin/activate").touch()

    with Camera(photo("blue", 9)).serving() as camera, Webhook() as hook:
        swaps = {"192.0.2.10": camera.address, "https://example.org/hook": hook.url}
        swaps |= {"egzsl-daemon run ": "egzsl-daemon run &"}
        with Recipe("Use it", site, swaps, ROOT / "README.md", EGZSL_BROKERS="") as recipe:
            recipe.skip()
            assert "me: sent" in recipe.step()
            until(lambda: "Ready to send" in recipe.log and camera.viewers)
            assert re.search(r"^door .*Now served.*#token=", recipe.step(), re.S | re.M)
            camera.show(photo("red", 9))
            (alert,) = until(lambda: hook.alerts[1:])

    assert "waiting for it" not in recipe.log
    assert alert["title"] == "visitor: person at door"
    assert difference(base64.b64decode(alert["picture"]), photo("red", 9)) < 10


def test_a_gate_with_an_alert(site, real_model):
    save(site.folder / "gate/empty", **{str(seed): frame("grass", seed=seed) for seed in range(5)})
    save(site.folder / "gate/van", **{str(n): frame("grass", "rocket", n) for n in range(5, 10)})
    van = frame("grass", "rocket", 20)

    with Camera(frame("grass", seed=20)).serving() as camera, MailServer() as relay:
        swaps = {"192.0.2.10": camera.address, "192.0.2.25": "{}:{}".format(*relay.server_address)}
        with Recipe("A gate with an alert", site, swaps, EGZSL_MODEL=str(real_model)) as recipe:
            assert "guard: sent" in recipe.step()
            recipe.step()
            until(lambda: "Ready to send" in recipe.log and site.events("label"))
            camera.show(van)
            until(lambda: len(relay.mails) >= 2)
            assert re.search(r"^gate ", recipe.step(), re.M)
            until(lambda: re.search(r"so far +gate +van", recipe.again()))
            camera.show(to_bytes(Image.new("RGB", (224, 224))))
            until(lambda: len(relay.mails) >= 3)

    subjects = [mail["Subject"] for mail in relay.mails[1:]]
    assert subjects == ["delivery: van at gate", "camera-down: blank at gate"]
    (attached,) = relay.mails[1].iter_attachments()
    assert difference(attached.get_content(), van) < difference(frame("grass", seed=20), van) / 2


def difference(*pictures):
    first, second = (np.asarray(Image.open(io.BytesIO(each)), float) for each in pictures)
    return np.abs(first - second).mean()


def lot(*taken, seed=0):
    picture = Image.new("RGB", (672, 300), "grey")
    for bay in (1, 2, 3):
        view = frame("brick", "rocket" if bay in taken else None, seed)
        picture.paste(Image.open(io.BytesIO(view)), (224 * (bay - 1), 75))
    return to_bytes(picture)


def test_a_car_park(site, real_model):
    save(site.folder / "bay-1/free", **{str(seed): lot(2, seed=seed) for seed in range(5)})
    save(site.folder / "bay-1/taken", **{str(seed): lot(1, seed=seed) for seed in range(5, 10)})

    def bays():
        return {each["region"]: each["label"] for each in site.events("label") if each["region"]}

    with Camera(lot(seed=20)).serving() as camera:
        swaps = {"192.0.2.11": camera.address}
        with Recipe("A car park", site, swaps, EGZSL_MODEL=str(real_model)) as recipe:
            recipe.step()
            until(lambda: bays() == {"bay 1": "free", "bay 2": "free", "bay 3": "free"})
            camera.show(lot(3, seed=20))
            until(lambda: bays() == {"bay 1": "free", "bay 2": "free", "bay 3": "taken"})
            recipe.step()
            until(lambda: re.search(r"bay 3 +taken +1 ", recipe.again()))

    with (site.folder / "today.csv").open() as file:
        assert ("bay 2", "free") in {(row["region"], row["label"]) for row in csv.DictReader(file)}
    assert "secret" not in recipe.log


def test_inspection_from_good_parts(site, real_model):
    save(site.folder / "good", **{str(seed): frame("brick", seed=seed) for seed in range(8)})
    good = {f"good{seed}": frame("brick", seed=seed) for seed in (20, 21, 22)}
    save(site.folder / "to-check", bad=frame("brick", "coffee"), **good)

    with Recipe("Inspection from good parts", site, EGZSL_MODEL=str(real_model)) as recipe:
        checked = re.findall(r"to-check/\w+.jpg: (\w+).*anomaly", recipe.step())
        streamed = [json.loads(line)["status"] for line in recipe.step().splitlines()[-4:]]

    assert checked == ["unknown", "good", "good", "good"]
    assert streamed == ["unknown", "known", "known", "known"]


def test_home_assistant(site):
    for state, colour in (("open", "red"), ("closed", "blue")):
        save(site.folder / "door" / state, **{str(seed): photo(colour, seed) for seed in range(5)})
    (automation,) = re.findall(r"```yaml\n(.*?)```", sections()["Home Assistant"], re.S)
    (trigger,) = yaml.safe_load(automation)["triggers"]

    def entity(name):
        """The discovery message of the entity that Home Assistant would give this id."""
        for topic, payload in list(heard.items()):
            if topic.startswith("homeassistant/") and (config := json.loads(payload)):
                words = f"{config['device']['name']} {config['name']}".lower().split()
                if f"{topic.split('/')[1]}.{'_'.join(words)}" == name:
                    return config
        return None

    def door():
        return json.loads(heard.get(sensor["state_topic"], "{}")).get("state")

    with (
        Camera(photo("blue", 9)).serving() as camera,
        Mosquitto(site.folder) as mqtt,
        mqtt.listen() as heard,
    ):
        swaps = {"192.0.2.12": camera.address, "homeassistant.local": f"127.0.0.1:{mqtt.port}"}
        with Recipe("Home Assistant", site, swaps) as recipe:
            recipe.step()
            sensor = until(lambda: entity(trigger["entity_id"]))
            until(lambda: door() == "closed")
            camera.show(photo("red", 9))
            until(lambda: door() == trigger["to"])
            image = until(lambda: entity("image.garage_last_alert"))
            assert difference(until(lambda: heard.get(image["image_topic"])), photo("red", 9)) < 10
            assert heard[sensor["availability_topic"]] == b"online"


def test_a_trial_of_another_model(site):
    other = export_tiny(site.folder / "other", seed=1)
    http = f"127.0.0.1:{free_port()}"
    swaps = {"ViT-B-32/openai": other, "127.0.0.1:9481": http}
    save(site.folder / "samples", new=photo("red", 9))
    site.create("")
    production = site.start(box=f"state/egzsl-daemon/group-egzsl-{site.topic}")
    site.cli("teach", lesson_folder(site.folder / "lesson", ["red", "blue"]))
    swaps["classes --topic"] = f"classes --http {production.http} --topic"

    with Recipe("A trial of another model", site, swaps, EGZSL_MODEL="", EGZSL_HTTP="") as recipe:
        recipe.step()
        compared = recipe.step()
        until(lambda: site.send("", [photo("blue", 9)]) or site.read(".trial.predictions"))
        recipe.step()
        until(lambda: "Stopped" in recipe.log)

    assert len(re.findall(r"^red +5 ", compared, re.M)) == compared.count("new.jpg: red") == 2
    tried, served = site.read_json(".trial.predictions")[0], site.predictions(1)[0]
    assert (tried["label"], tried["model"]) == ("blue", "tiny-32/seed1")
    assert (served["label"], served["model"]) == ("blue", "tiny-32/seed0")
    heard = site.read_json(".events") + site.read_json(".predictions")
    assert {each["group"] for each in heard} == {f"egzsl-{site.topic}"}


def test_a_small_install_for_a_cpu_box(site):
    """It fetches the packages, as a reader's install would."""
    for part in ("daemon", "export"):
        shutil.copytree(ROOT / part, site.folder / part, ignore=lambda *_: ["__pycache__"])
    for part in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / part, site.folder)
    lesson_folder(site.folder / "photos", ["red", "blue"])

    with Recipe("A small install for a CPU box", site, PYTHONPATH="") as recipe:
        recipe.step()
        assert re.search("Check +passed", recipe.step())
        site.create("")
        site.send("", [photo("red", 9)])
        assert site.predictions(1)[0]["label"] == "red"

    installed = {path.name for path in site.folder.glob("small/lib/*/site-packages/*")}
    assert "onnxruntime" in installed and not installed & {"torch", "nvidia", "onnx"}
    assert sum(path.lstat().st_size for path in site.folder.glob("small/lib/**/*")) < 2**30


def test_no_recipe_is_without_its_test():
    assert {f"test_{title.lower().replace(' ', '_')}" for title in sections()} <= globals().keys()
