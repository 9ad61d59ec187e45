"""The console's token reaches a terminal, `egzsl-daemon console`, and no log."""

import os
import pty
import re
import shlex
import subprocess
from contextlib import contextmanager

import httpx
import pytest

from egzsl_daemon.cli.console import announce
from support.broker import free_port
from support.rig import COMMAND, cli


@pytest.fixture(autouse=True)
def default_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))


@pytest.fixture
def running(tiny_model):
    """A daemon of the topic `yard`, up to the line that tells where its console is."""

    @contextmanager
    def start(*arguments, pipe=os.pipe):
        defaults = ["--topic", "yard", "--http", "127.0.0.1:0", "--model", str(tiny_model)]
        defaults += ["--brokers", f"127.0.0.1:{free_port()}"]
        ours, theirs = pipe()
        process = subprocess.Popen([*COMMAND, "run", *defaults, *arguments], stderr=theirs)
        os.close(theirs)
        with process, os.fdopen(ours) as output:
            try:
                yield next(line for line in output if line.startswith("Console: ")).strip()
            finally:
                process.kill()

    return start


def console(*arguments):
    return cli("console", *arguments).stdout.strip()


def test_a_log_gets_no_token_but_the_command_that_shows_it(running, tmp_path):
    with running("--state-dir", str(tmp_path / "my state")) as line:
        _, _, *arguments = shlex.split(re.search("`(.*)`", line)[1])
        address, token = console(*arguments).split("/#token=")
        signed = {"Authorization": f"Bearer {token}"}
        answers = [
            httpx.get(f"{address}/api/none", headers=headers, trust_env=False).status_code
            for headers in ({}, signed)
        ]

    assert answers == [401, 404]
    assert address in line
    assert token not in line


def test_a_terminal_gets_the_token_and_the_topic_finds_it_again(running):
    with running(pipe=pty.openpty) as line:
        assert "/#token=" in line
        assert line == f"Console: {console('--topic', 'yard')}" == f"Console: {console()}"


def test_a_trial_is_found_if_it_started_last(running):
    with running(pipe=pty.openpty), running("--brokers", "embedded", pipe=pty.openpty) as trial:
        assert trial == f"Console: {console('--topic', 'yard')}"

    assert "give the --topic" in cli("console", check=False).stderr


def test_in_the_image_the_variables_say_it_all(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("secret")
    monkeypatch.setenv("EGZSL_STATE_DIR", str(tmp_path))
    monkeypatch.setenv("EGZSL_HTTP", "0.0.0.0:9481")

    assert console() == "http://127.0.0.1:9481/#token=secret"


def test_a_containers_terminal_is_a_log_too(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("os.getpid", lambda: 1)

    announce("http://127.0.0.1:9480", "secret", tmp_path)

    assert "secret" not in capsys.readouterr().err
