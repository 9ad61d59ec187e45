"""How the other commands find the broker that `run --brokers embedded` holds."""

import socket
from contextlib import suppress
from pathlib import Path

from egzsl_daemon.errors import UserError

ADDRESS_FILE = "broker"
"""In the state folder: where its daemon's embedded broker last listened."""


class NoBrokerError(UserError):
    def __init__(self) -> None:
        super().__init__(
            "the embedded broker lives in the daemon; start `egzsl-daemon run` first, as this user "
            "and with the same --topic, --group and --state-dir"
        )


def note_broker(address: str, folder: Path) -> None:
    with suppress(OSError):  # a full disk must not stop serving
        (folder / ADDRESS_FILE).write_text(address)


def find_broker(folder: Path) -> str:
    """The file outlives a daemon that was killed, so the address is tried."""
    try:
        host, port = (folder / ADDRESS_FILE).read_text().split(":")
        with socket.create_connection((host, int(port)), timeout=5):
            return f"{host}:{port}"
    except (OSError, ValueError) as error:
        raise NoBrokerError from error
