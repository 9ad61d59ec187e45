"""The state folder, which one daemon at a time may use."""

import contextlib
import logging
import os
import secrets
import time
from pathlib import Path
from urllib.parse import quote

import filelock
import msgspec
import platformdirs

from egzsl_daemon.errors import UserError

log = logging.getLogger(__name__)

FORMAT = 2
"""The version of all that is stored: checkpoints, the label store and the state topic."""
LESSONS_FILE = "lessons.sqlite"


class DamagedError(Exception):
    """Stored data is not what was written."""


def check_format(found: int, what: object) -> None:
    if found > FORMAT:
        raise UserError(
            f"{what} has format {found}, and this release reads up to {FORMAT}; upgrade it"
        )


def default_folder(group: str, *, embedded: bool = False) -> Path:
    name = f"embedded-{group}" if embedded else group  # a trial's lessons stay out of production
    return platformdirs.user_state_path("egzsl-daemon") / f"group-{quote(name, safe='')}"


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash or a power cut, `path` holds the old content or the new, whole."""
    partial = path.with_name("partial")  # one name, so that crashes leave no litter
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def set_aside(path: Path, error: Exception) -> None:
    aside = path.with_name(f"{path.name}.damaged-{int(time.time())}")
    log.warning("%s is damaged (%s); setting it aside as %s", path, error, aside.name)
    path.rename(aside)


class Home(msgspec.Struct):
    """The Kafka cluster that a state folder was last used with."""

    cluster_id: str
    brokers: str


class StateFolder:
    def __init__(self, path: Path, labels_topic: str) -> None:
        self.path = path
        self.lessons = path / LESSONS_FILE
        self.checkpoints = path / "checkpoints"
        self.home_file = path / "cluster"
        self._lock = filelock.FileLock(path / "lock", timeout=0, thread_local=False)
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds pictures and the token
            self._lock.acquire()
            self.token = self._keep("token", secrets.token_urlsafe(24))
            owner = self._keep("labels-topic", labels_topic)
        except filelock.Timeout as error:
            raise UserError(
                f"another daemon is using {path}; give each its own --state-dir"
            ) from error
        except OSError as error:
            raise UserError(f"cannot use the state folder {path}: {error.strerror}") from error
        if owner != labels_topic:  # its pictures would be copied to the other topic's readers
            raise UserError(
                f"{path} holds the lessons of {owner}, not {labels_topic}; use another --state-dir"
            )

    @property
    def home(self) -> Home | None:
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(self.home_file.read_bytes(), type=Home)
        return None

    def move_home(self, home: Home) -> None:
        with contextlib.suppress(OSError):  # a full disk is reported by the training worker
            if home != self.home:
                write_atomically(self.home_file, msgspec.json.encode(home))

    def _keep(self, name: str, first_value: str) -> str:
        path = self.path / name
        value = path.read_text(errors="replace").strip() if path.exists() else ""
        if not value:
            write_atomically(path, first_value.encode())
        return value or first_value
