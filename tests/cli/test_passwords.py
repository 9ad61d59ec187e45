"""A camera's password goes to that camera, and nowhere else."""

import logging
import select
import socket
import sys

import pytest

from egzsl_daemon.addresses import escape_login, redacted
from egzsl_daemon.cli import app, terminal
from egzsl_daemon.clients.live.source import live_name
from egzsl_daemon.clients.sources import open_source
from egzsl_daemon.errors import UserError
from support.broker import free_port
from support.rig import cli
from support.rtsp import FlakyCamera

# Path() and repr() each spell this one in a way of their own.
AWKWARD = "rtsp://admin:hunter2 '\\//\x1b hunter2@127.0.0.1:9/main?key=hunter2"


@pytest.mark.parametrize("password", ["a#b", "a/b", "a?b", "a@b", "a#/?&=+ :ü", "{decoy}#b"])
def test_a_raw_password_reaches_its_camera_whole(password):
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        # Cut short at the #, the last login is the decoy's address.
        login = f"127.0.0.1:{password.format(decoy=decoy.getsockname()[1])}"
        with FlakyCamera(["red"], login).serving() as camera:
            address = f"rtsp://{login}@{camera.address}/main"
            assert next(open_source([address], 5).captures(10**6)).image

        assert select.select([decoy], [], [], 0)[0] == []


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:554/word@cam/main",
        "rtsp://admin:554?word@cam/main",
        "rtsp://admin:p@ss/word@cam/main",
        "rtsp://admin:p@ss#word@cam/main",
        "rtsp://admin:pass#word@cam/main?user=a@b",
        "rtsp://domain/admin:word@cam/main",
    ],
)
def test_an_address_that_could_name_two_hosts_is_refused(address):
    with pytest.raises(UserError, match="two hosts; in a password write # as %23"):
        live_name(address)


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://cam:554/main?channel=1",
        "rtsp://admin:a%23b@[::1]:554/main",
        "http://cam/video?user=me@example.com",
        "udp://@239.0.0.1:1234",
    ],
)
def test_a_sound_address_is_opened_as_it_is(address):
    assert escape_login(address) == address


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("rtsp://admin:hunter2@cam:554/main", "rtsp://cam:554/..."),
        ("rtsp://cam/user=admin_password=hunter2", "rtsp://cam/..."),
        ("rtsp://cam/admin/a@hunter2/", "rtsp://..."),
        ("rtsp://admin:hunter2", "rtsp://..."),
        ("gate=rtsp://cam/?password=hunter2", "gate=rtsp://cam/..."),
        ("admin:hunter2@cam/main", "cam/..."),
        ("rtsp:/admin:hunter2@cam", "..."),
        ("http://127.0.0.1:9480/", "http://127.0.0.1:9480/"),
        ("photos/icon@2x.png", "photos/icon@2x.png"),
    ],
)
def test_of_an_address_only_the_host_is_shown(given, shown):
    assert redacted(given) == shown


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ("publish {0} {0}2", "a camera goes by itself"),
        ("publish {0} --camera {0}", "a camera takes a name"),
        ("publish admin:hunter2@127.0.0.1:9/main", "no file or folder named 127.0.0.1:9/..."),
        ("teach {0}", "rtsp://... does not exist"),
        ("teach --label a {0}", "no file or folder named rtsp://..."),
        ("teach --label a --timeout={0}", "--timeout"),
        ("demo {0}", "unexpected extra argument"),
        ("bench --source rtsp://admin:9/hunter2@127.0.0.1:9", "two hosts"),
        ("run --classes-file {0}", "cannot read rtsp://..."),
        ("watch --topic {0}", "not a topic name"),
        ("{0}", "No such command"),
    ],
)
def test_no_error_shows_a_password(arguments, why, monkeypatch):
    monkeypatch.setenv("EGZSL_TOPIC", "t")
    monkeypatch.setenv("EGZSL_BROKERS", f"127.0.0.1:{free_port()}")

    done = cli(*(word.format(AWKWARD) for word in arguments.split()), check=False)

    assert why in done.stderr
    assert "hunter2" not in done.stdout + done.stderr


def test_nor_does_a_log_line_or_a_traceback(monkeypatch, capsys, caplog, request):
    def fail(*_):
        logging.getLogger("a.library").warning("Opening %s", AWKWARD, exc_info=OSError(AWKWARD))
        raise FileNotFoundError(2, "Not found", AWKWARD)

    monkeypatch.setattr("egzsl_daemon.clients.sources.camera_among", fail)
    monkeypatch.setattr(sys, "argv", ["egzsl-daemon", "publish", AWKWARD, "--topic", "t"])
    caplog.set_level(logging.INFO, "egzsl_daemon")  # so that it is put back
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(app, "leave", lambda _: None)
    terminal._given_addresses.cache_clear()
    request.addfinalizer(terminal._given_addresses.cache_clear)

    app.main()

    output = capsys.readouterr().err
    assert "Opening rtsp://...\nOSError: rtsp://...\n" in output
    assert output.endswith('Not found: "rtsp://..."\n')
    assert "hunter2" not in output
