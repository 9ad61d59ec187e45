"""The manual's examples run, and it leaves no option out."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import msgspec
import pytest
import typer

from egzsl_daemon.cli.app import app
from egzsl_daemon.messages.commands import Command
from egzsl_daemon.messages.labels import parse_command
from egzsl_daemon.messages.outputs import (
    LabelEvent,
    ModelEvent,
    ObjectAnswer,
    ObjectEvent,
    Prediction,
)
from support.pictures import photo
from support.rig import until

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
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
    assert {type(parse_command(each.encode())) for each in commands} == set(get_args(Command))


def test_the_sample_objects_are_the_real_ones():
    samples = re.findall(r"```json\n(.*?)```", (ROOT / "docs/objects.md").read_text(), re.S)
    for sample, shape in zip(samples, (list[ObjectAnswer], ObjectEvent), strict=True):
        again = msgspec.json.encode(msgspec.json.decode(sample, type=shape))
        assert msgspec.json.decode(again) == msgspec.json.decode(sample)


def test_every_option_of_run_is_documented_and_has_its_variable():
    manual = (ROOT / "docs/configuration.md").read_text()

    for option in typer.main.get_command(app).commands["run"].params:
        flag = option.opts[0]
        assert f"`{flag}`" in manual
        assert option.envvar == "EGZSL" + flag[1:].replace("-", "_").upper()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_files_that_a_page_names_exist(page):
    folders = ("benchmarks", "daemon", "export", "tests")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]

    for name in re.findall(r"[\w/]+\.py\b", page.read_text()):
        assert any(file.match(name) for file in files), name
