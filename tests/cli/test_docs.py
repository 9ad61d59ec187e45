"""The manual's examples run, and it leaves no option out."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
import typer

from egzsl_daemon.cli.app import app
from egzsl_daemon.messages.labels import parse_command
from egzsl_daemon.messages.outputs import LabelEvent, ModelEvent, Prediction
from support.pictures import photo
from support.rig import until

ROOT = Path(__file__).parents[2]
MESSAGES = (ROOT / "docs/messages.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MESSAGES, re.S)


def test_the_kcat_and_python_examples_work(rig, tmp_path):
    if shutil.which("kcat") is None:
        pytest.skip("kcat is not installed")
    daemon = rig.start()
    for seed, name in enumerate(("forklift.jpg", "frame.jpg")):
        (tmp_path / name).write_bytes(photo("yellow", seed))

    def run(language, *program):
        (code,) = blocks(language)
        code = code.replace("localhost:9092", rig.broker.address).replace("camera-feed", rig.topic)
        return subprocess.check_output([*program, code], cwd=tmp_path, timeout=120)

    assert msgspec.json.decode(run("sh", "sh", "-ec"), type=Prediction).camera == "dock-3"
    run("python", sys.executable, "-c")
    assert rig.predictions(2)[1]["id"] == "frame-1"
    assert until(lambda: daemon.classes() == {"forklift": 1, "pallet": 0})


def test_the_sample_messages_are_the_real_ones():
    for sample, shape in zip(blocks("json"), (Prediction, LabelEvent, ModelEvent), strict=True):
        again = msgspec.json.encode(msgspec.json.decode(sample, type=shape))
        assert msgspec.json.decode(again) == msgspec.json.decode(sample)
    commands = re.findall(r'`(\{"op".*?\})`', MESSAGES)
    assert len({type(parse_command(command.encode())) for command in commands}) == 10


def test_every_option_of_run_is_documented_and_has_its_variable():
    manual = (ROOT / "docs/configuration.md").read_text()

    for option in typer.main.get_command(app).commands["run"].params:
        flag = option.opts[0]
        assert f"`{flag}`" in manual
        assert option.envvar == "EGZSL" + flag[1:].replace("-", "_").upper()


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
