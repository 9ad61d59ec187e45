"""`egzsl-daemon console`"""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from egzsl_daemon.addresses import http_address
from egzsl_daemon.cli import options
from egzsl_daemon.cli.options import setting
from egzsl_daemon.cli.terminal import say, warn
from egzsl_daemon.errors import UserError
from egzsl_daemon.text import read_text

ADDRESS_FILE = "address"
"""In the state folder: where its daemon last listened."""


Topic = Annotated[
    str | None, setting("topic", "The daemon's, to find its default state folder.", "TOPIC")
]
Group = Annotated[str | None, setting("group", "If the daemon was given one.", "NAME")]
StateDir = Annotated[Path | None, setting("state-dir", "If the daemon was given one.", "DIR")]
Http = Annotated[
    str | None,
    setting("http", "Where you reach the daemon. Default: where it listens.", "HOST:PORT"),
]


def console(
    topic: Topic = None,
    group: Group = None,
    state_dir: StateDir = None,
    http: Http = None,
    config: options.Config = None,
) -> None:
    """Print the console's address, with its token. Run it where the daemon runs."""
    address, token = find_daemon(topic, group, state_dir, http)
    say(f"{address}/#token={token}")


def find_daemon(
    topic: str | None, group: str | None, state_dir: Path | None, http: str | None
) -> tuple[str, str]:
    """The address and the token of a daemon on this host, from its state folder."""
    folder = state_dir.expanduser() if state_dir else _find_folder(topic, group)
    token = read_text(folder / "token").strip()
    host, port = options.host_and_port(http or options.DEFAULT_HTTP)
    address = http_address(host, port)
    if not (http and port) and (folder / ADDRESS_FILE).exists():
        address = read_text(folder / ADDRESS_FILE).strip()
    return address, token


def announce(address: str, token: str, folder: Path) -> None:
    """Say where the console is. The token goes to a terminal only, since logs travel."""
    with suppress(OSError):  # a full disk must not stop serving
        (folder / ADDRESS_FILE).write_text(address)
    # A container's first process writes to the container's log, even through a terminal.
    if sys.stderr.isatty() and os.getpid() != 1:
        warn(f"Console: {address}/#token={token}")
    else:
        command = shlex.join(["egzsl-daemon", "console", "--state-dir", str(folder.absolute())])
        warn(f"Console: {address} (for its token, run `{command}`)")


def _find_folder(topic: str | None, group: str | None) -> Path:
    from egzsl_daemon.kafka.topics import default_group
    from egzsl_daemon.state.folder import default_folder

    group = group or (topic and default_group(topic))
    if not group:
        found = [token.parent for token in default_folder("").parent.glob("*/token")]
        if len(found) != 1:
            raise UserError("give the --topic or the --state-dir that the daemon was given")
        return found[0]
    folders = [default_folder(group, embedded=each) for each in (False, True)]
    if not (found := [folder for folder in folders if (folder / "token").exists()]):
        raise UserError(
            f"there is no token in {folders[0]}; run this as the daemon's user, "
            "with any --group or --state-dir that it was given"
        )
    return max(found, key=_last_start)


def _last_start(folder: Path) -> float:
    return max((path.stat().st_mtime for path in folder.glob(ADDRESS_FILE)), default=0)
