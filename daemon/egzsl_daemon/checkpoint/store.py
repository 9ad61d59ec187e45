"""The checkpoints on disk."""

import contextlib
from pathlib import Path

from egzsl_daemon.checkpoint.format import Checkpoint
from egzsl_daemon.errors import UserError
from egzsl_daemon.state.folder import DamagedError, set_aside, write_atomically

HOUR = 3_600_000
# (period in milliseconds, count): the newest five, and the first of the last hours and days.
RETENTION = ((1, 5), (HOUR, 6), (24 * HOUR, 14))


class CheckpointStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def ids(self) -> list[int]:
        """Oldest first."""
        stems = (path.stem for path in self.folder.glob("*.safetensors"))
        return sorted(int(stem) for stem in stems if stem.isdecimal())

    def newest(self) -> Checkpoint | None:
        return next(filter(None, map(self.read, reversed(self.ids()))), None)

    def read(self, id: int) -> Checkpoint | None:
        """None if it is gone or damaged. One that is only unreadable may be whole, so it stays."""
        path = self._path(id)
        try:
            return Checkpoint.from_bytes(path.read_bytes(), path)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise UserError(f"cannot read the checkpoint {path}: {error.strerror}") from error
        except DamagedError as error:
            with contextlib.suppress(OSError):  # a read-only disk keeps it where it is
                set_aside(path, error)
            return None

    def add(self, checkpoint: Checkpoint) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path(checkpoint.header.id), checkpoint.to_bytes())
        ids = self.ids()
        for id in set(ids) - retained(ids):
            self._path(id).unlink(missing_ok=True)  # a reader may have set it aside

    def _path(self, id: int) -> Path:
        return self.folder / f"{id}.safetensors"


def retained(ids: list[int]) -> set[int]:
    kept: set[int] = set()
    for period, count in RETENTION:
        first_of_period = {id // period: id for id in reversed(ids)}
        kept.update(list(first_of_period.values())[:count])
    return kept
