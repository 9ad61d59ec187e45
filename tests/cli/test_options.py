"""Options, files as people save them, and mistakes."""

import json
import socket
import subprocess
import sys

import pytest

from egzsl_daemon.cli.files import read_classes, read_config, split_classes
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.properties import read_properties
from support.broker import free_port
from support.rig import cli

CLASSES = ("forklift", "Gabelstapler groß", "叉车", "bolt, hex", "#1 nut")
CLEAN = 'forklift\nGabelstapler groß\n叉车\n"bolt, hex"\n#1 nut\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").strip(),
        f"```csv\nsep=;\n{CLEAN}```",
        "# the classes\n\n" + CLEAN.replace("\n", " \t\n\n  "),
        CLEAN.replace("\n", ",,\n").replace("r g", "r\u00a0g"),
    ],
)
def test_a_class_list_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "classes").write_bytes(saved.encode())

    assert read_classes(tmp_path / "classes") == CLASSES


@pytest.mark.parametrize(
    ("saved", "why"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("forklift".encode("utf-16-le"), "not UTF-8"),
        ("groß".encode("cp1252"), "not UTF-8"),
        (b"cat\ndog,bird", "line 2: 'dog,bird' could be several classes"),
        (b"dog;bird", "could be several classes"),
        (b'"two\nlines"', "do not pair up"),
        (b"\n\n", "names no classes"),
    ],
)
def test_an_unclear_class_list_is_refused_with_the_cause(tmp_path, saved, why):
    (tmp_path / "classes").write_bytes(saved)

    with pytest.raises(UserError, match=why):
        read_classes(tmp_path / "classes")


def test_settings_files_as_windows_saves_them(tmp_path):
    path = tmp_path / "file"
    path.write_bytes('\ufeff\r\nState_Dir = " x "\r\nclasses = ["a, b", "c"]\r\n'.encode())
    settings = read_config(path, {"state-dir", "classes"})
    assert (settings["state-dir"], split_classes(settings["classes"])) == ("x", ("a, b", "c"))

    path.write_bytes("\ufeff# note\r\n\r\n sasl.password = a=b#c \r\n".encode())
    assert read_properties(path) == {"sasl.password": "a=b#c"}


def test_an_option_beats_a_variable_which_beats_the_config_file(tmp_path, monkeypatch):
    config = tmp_path / "egzsl.toml"
    config.write_text(
        'topic = "file"\ndead-topic = "file-d"\nevents_topic = "file-e"\nfrom = "latest"'
    )
    monkeypatch.setenv("EGZSL_DEAD_TOPIC", "variable-d")
    monkeypatch.setenv("EGZSL_EVENTS_TOPIC", "variable-e")

    done = cli("topics", "--json", "--config", config, "--events-topic", "option-e")

    names = {topic["name"] for topic in json.loads(done.stdout)["topics"]}
    assert names == {
        "file",
        "file.labels",
        "file.predictions",
        "file.state",
        "variable-d",
        "option-e",
    }


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ("run", "Missing option '--topic'"),
        ("run --topic t --hed ios", "--head"),
        ("run --topic t --evolve fast", "guarded"),
        ("run --topic a/b", "not a topic name"),
        ("run --topic t --dead-topic t", "two jobs"),
        ("run --topic t --http 9480", "HOST:PORT"),
        ("run --topic t --http 127.0.0.1:{taken}", "choose another with --http"),
        ("run --topic t --max-lag 0", "above 0"),
        ("run --topic t --classes-file nothing.txt", "cannot read nothing.txt"),
        ("run --topic t --config typo.toml", "did you mean topic?"),
        ("run --topic t --config client.properties", "not valid TOML"),
        ("run --topic t --kafka-config client.properties", "no.such.property"),
        ("run --topic t --state-dir typo.toml", "cannot use the state folder"),
        ("run --topic t --http 127.0.0.1:0 --model nonsense", "nonsense"),
        ("publish nothing --topic t", "no file or folder named nothing"),
        ("publish typo.toml --topic t", "not a picture or a video"),
        ("publish . --topic t --brokers embedded", "start `egzsl-daemon run` first"),
        ("teach . --topic t", "no sub-folders with pictures"),
        ("teach --label a --topic t", "cannot reach Kafka at 127.0.0.1"),
        ("status --http 127.0.0.1:{free}", "no daemon answers"),
        ("console --topic t", "cannot read"),
        ("cameras set a --region door=1,2 --topic t", "LEFT,TOP,RIGHT,BOTTOM"),
    ],
)
def test_a_mistake_gets_one_clear_line(tmp_path, monkeypatch, arguments, why):
    (tmp_path / "typo.toml").write_text('topik = "t"')
    (tmp_path / "client.properties").write_text("no.such.property=x y")
    monkeypatch.setenv("EGZSL_BROKERS", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("EGZSL_STATE_DIR", str(tmp_path / ".state"))

    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = {"taken": taken.getsockname()[1], "free": free_port()}
        done = cli(*arguments.format(**ports).split(), check=False, cwd=tmp_path)

    (line,) = (line for line in done.stderr.splitlines() if not line.startswith("Console: "))
    assert done.returncode != 0
    assert line.startswith("Error: ")
    assert why in line


@pytest.mark.parametrize("command", ["", "run", "classes list"])
def test_help_gives_flags_no_value(command):
    shown = cli(*command.split(), "--help").stdout

    assert "--help" in shown
    assert "bool" not in shown.lower()


def test_help_loads_nothing_heavy():
    code = "import sys, egzsl_daemon.cli.app; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"numpy", "torch", "onnxruntime", "confluent_kafka", "PIL"} & set(loaded)
